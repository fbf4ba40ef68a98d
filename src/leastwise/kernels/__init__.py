"""Inner loops: the only place that knows about SIMD, precision tricks and devices."""
