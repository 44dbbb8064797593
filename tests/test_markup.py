"""One page gives one tree, with all its text, however it is written."""

import pytest

import dgl_treelstm as dt


def read(tmp_path, text, **options):
    (path := tmp_path / "page.html").write_text(text)
    (tree,) = dt.read_trees(path, **options)
    return tree


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<P>Hi<BR/></P>", "(p (X Hi) (br))"),
        ("<P>Hi</P>", "(p Hi)"),
        ("<html><p>Hi<br/></p></html>", "(html (body (p (X Hi) (br))))"),
        ("<div><p>a<div>b</div></p><br/></div>", "(div (p a) (div b) (br))"),
        ("<div><script/><My-Part>a</My-Part><br/></div>", "(div (script) (my-part a) (br))"),
        ("<p><![CDATA[a<b]]><br/></p>", "(p (X a<b) (br))"),
    ],
)
def test_a_page_has_one_tree_whether_or_not_it_is_well_formed(tmp_path, page, expected):
    for text in (page, page.replace("<br/>", "<br>").replace("<BR/>", "<BR>")):
        assert read(tmp_path, text).to_brackets() == expected


def test_xml_with_some_of_the_names_of_html_keeps_its_case_and_nesting(tmp_path):
    assert read(tmp_path, "<S><A><A>x</A></A><B/></S>").to_brackets() == "(S (A (A x)) (B))"
    assert read(tmp_path, "<table><Row><Cell>x</Cell></Row></table>").tags[0] == "Cell"


def test_text_after_the_end_of_a_page_is_kept(tmp_path):
    page = "<html><body><p>one</p></body> two </html>\nthree <p>four</p> five"
    assert read(tmp_path, page).words == ["one", "two", "three", "four", "five"]


@pytest.mark.parametrize("name", ["p", "item"])
def test_entities_are_read_in_attributes(tmp_path, name):
    page = f'<{name} t="caf&eacute;&lt;"><!-- &no; --><![CDATA[&eacute;]]> &amp;lt;</{name}>'
    assert read(tmp_path, page, keys={"text": "t"}).words == ["café<", "&eacute;", "&lt;"]


def test_an_unknown_entity_in_an_attribute_of_xml_is_refused(tmp_path):
    with pytest.raises(dt.InputError, match=r"page.html:2: the entity 'mine'"):
        read(tmp_path, '<item>\n<part t="a&mine;">x</part></item>')
