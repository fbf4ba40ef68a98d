"""A mapping whose keys are known and whose values are worked out on demand."""

from collections.abc import Callable, Iterable, Iterator, Mapping


class LazyMapping[T](Mapping[str, T]):
    """Only the columns that are asked about get judged."""

    def __init__(self, names: Iterable[str], judge: Callable[[str], T]) -> None:
        self._names, self._judge = names if isinstance(names, dict) else dict.fromkeys(names), judge

    def __getitem__(self, name: str) -> T:
        if name not in self._names:
            raise KeyError(name)
        return self._judge(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return repr(dict(self))
