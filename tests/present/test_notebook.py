from xml.etree import ElementTree

import leastwise as lw


def test_the_table_is_well_formed_and_names_stay_text():
    name = "<script>$a$ & b"
    model = lw.fit("y ~ .", {name: [0, 1, 2, 3], "twice": [0, 2, 4, 6], "y": [2, 2, 4, 8]})
    page = ElementTree.fromstring(model._repr_html_().replace("<br>", "<br/>"))
    rows = [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]
    assert [row[:2] for row in rows[1:]] == [["(Intercept)", "1"], [name, "2"], ["twice", "aliased"]]
    assert page.find(".//script") is None
    assert "aliased and was left out" in "".join(page.find("ul").itertext())
    assert all(text.count("$") < 2 for text in page.itertext())
