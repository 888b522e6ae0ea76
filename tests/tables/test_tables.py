import gzip
import re
import unicodedata

import pytest
from numpy.testing import assert_array_equal

from kernreg._base.errors import InputError
from kernreg._tables import (
    ReadOptions,
    Selection,
    limits,
    prepare,
    read_batches,
    read_data,
)

SAVED_AS = {
    "semicolons": lambda t: t.replace(",", ";"),
    "tabs": lambda t: t.replace(",", "\t"),
    "decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda t: re.sub(r"(\d)\.(\d+)", r'"\1,\2"', t),
    "byte-order mark": lambda t: t.encode("utf-8-sig"),
    "utf-16": lambda t: t.encode("utf-16"),
    "cp1252": lambda t: t.encode("cp1252"),
    "separate accents": lambda t: unicodedata.normalize("NFD", t),
    "crlf": lambda t: t.replace("\n", "\r\n"),
    "cr": lambda t: t.replace("\n", "\r"),
    "blank rows": lambda t: t.replace("\n", "\n\n,,,\n  \n", 3),
    "title": lambda t: "Sales\nExported,2024\n\n" + t,
    "padded title": lambda t: "Sales,,,\n,,,\n" + t,
    "groups above names": lambda t: "size,size,about,about\n" + t,
    "excel hint": lambda t: "sep=;\n" + t.replace(",", ";"),
    "no header": lambda t: t.partition("\n")[2],
    "spaces": lambda t: t.replace(",", " , "),
    "single quotes": lambda t: re.sub(r"[^,\n]+", r"'\g<0>'", t),
    "trailing separator": lambda t: t.replace("\n", ",\n"),
    "gzip": lambda t: gzip.compress(t.encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_saved_form_trains_and_predicts_like_the_clean_file(write, shop, form):
    clean = prepare(read_data(write(shop)), Selection("kind"))
    expected = clean.step.fit_transform(clean.X)
    path = write(SAVED_AS[form](shop))
    other = prepare(read_data(path), Selection("last"))
    assert_array_equal(other.step.fit_transform(other.X), expected)
    assert_array_equal(other.y, clean.y)
    (batch,) = read_batches(path, clean.step, notes=[])
    assert_array_equal(clean.step.transform(batch.X), expected)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("red,yes\nblue,no\nred,no\nblue,yes\nred,yes\n", ["1", "2"]),
        ("colour,ok\nblue,no\nred,no\nblue,yes\nred,yes\n", ["colour", "ok"]),
        ("y,2019,2020\n1,5,6\n0,7,8\n", ["y", "2019", "2020"]),
        ("0,1,2\n1.5,5,6\n0.5,7,8\n", ["0", "1", "2"]),
        (",a,a\n0,5,6\n1,7,8\n", ["1", "a", "a (2)"]),
        (" 1.5  2 3\n 4.5 10 6\n", ["1", "2", "3"]),
        ("?,2,a\n1,3,b\n2,4,a\n", ["1", "2", "3"]),
    ],
)
def test_header_is_told_from_data(write, text, names):
    assert read_data(write(text)).names == names


def test_skipped_lines_are_noted(write, shop):
    table = read_data(write("Sales\n\n" + shop + "Total,900,,\n"))
    assert list(table.lines) == list(range(4, 34))
    assert re.search(r"line 2\..*line 1 as a title.*line 34, 'Total'", " ".join(table.notes))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows.*--no-header"),
        ("a,b\n1,2\n3\n4,5\n", "line 3: 1 field .*--separator"),
        ("a,b\n1,2\n3,4,5\n4,5\n", "line 3: 3 fields"),
        ('a,b\n1,2\n3,"x\n4,5\n', "line 3: a quote"),
        ("x,9,2\n1,2,3\n4,5,6\n", "line 1.*--header or --no-header"),
        (b"\xd0\xcf\x11\xe0 old", "old .xls"),
        (b"PK\x03\x04 broken", "xlsx workbook"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-6], "cut short"),
    ],
)
def test_a_broken_file_names_the_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read_data(write(content))


def test_options_override_what_the_file_suggests(write, shop):
    options = ReadOptions(separator=":", header=True, encoding="cp437")
    table = read_data(write("1:2\n3:é\n".encode("cp437")), options)
    assert (table.names, table.columns) == (["1", "2"], [["3"], ["é"]])
    with pytest.raises(InputError, match="--encoding"):
        read_data(write(shop.encode("cp1252")), ReadOptions(encoding="utf-8"))


@pytest.mark.parametrize("field", ["format", "encoding", "separator", "decimal"])
def test_a_bad_option_names_its_flag(field):
    with pytest.raises(InputError, match=f"--{field}"):
        ReadOptions(**{field: "nonsense"})


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_is_read_however_late_it_comes(write, encoding):
    path = write(("size,city\n" + f"1,{'Bern' * 2000}\n" * 600 + "2,Genève\n").encode(encoding))
    assert read_data(path).columns[1][-1] == "Genève"


@pytest.mark.parametrize("word", ["°C", "µm", "Größe", "Tromsø"])
def test_a_lone_sign_is_read_as_western(write, word):
    rows = "".join(f"{i * 1.37:.2f},{word},{i % 2}\n" for i in range(30))
    assert read_data(write(f"size,city,y\n{rows}".encode("cp1252"))).columns[1][0] == word


@pytest.mark.parametrize("name", ["BMI", "MZ", "ID3", "PAR1"])
def test_a_header_is_no_file_signature_and_a_suffix_no_compression(write, name):
    assert read_data(write(f"{name},âge\n20.5,30\n21.5,31\n", "data.csv.gz")).names == [name, "âge"]


def test_workbook_sheets(write, workbook):
    rows = [["Report"], [], ["x", "ok", "y"], [1.125, True, "01"], [2, False], [3, True, "1"]]
    path = write(workbook(Empty=[], Cover=[["Exported today"]], Data=rows, More=[["z"], [1]]))
    table = read_data(path)
    assert table.columns == [["1.125", "2", "3"], ["TRUE", "FALSE", "TRUE"], ["01", "", "1"]]
    assert table.lines == [4, 5, 6]
    assert read_data(path, ReadOptions(sheet="more")).names == ["z"]
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read_data(path, ReadOptions(sheet="Date"))


def test_number_cells_keep_their_value_beside_text_with_decimal_commas(write, workbook):
    path = write(workbook(Data=[["x", "y"], ["2,5", "p"], [1.125, "q"], ["3,5", "p"]]))
    training = prepare(read_data(path), Selection("y"))
    (batch,) = read_batches(path, training.step.fit(training.X), notes=[])
    assert training.X["x"].tolist() == batch.X["x"].tolist() == [2.5, 1.125, 3.5]


def test_bundled_sets_and_missing_files(tmp_path):
    assert prepare(read_data("iris")).step.schema.labels == ("setosa", "versicolor", "virginica")
    assert prepare(read_data("diabetes"), task="regression").y[0] == 151
    with pytest.raises(InputError, match="Did you mean 'iris'"):
        read_data("irris")
    with pytest.raises(InputError, match="folder"):
        read_data(tmp_path)


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("TRAINING_BYTES", 2000),  # passed only after decompression
        ("LINE_CHARACTERS", 10),
        ("COLUMNS", 3),
        ("CELLS", 100),
        ("CATEGORIES", 2),
        ("ENCODED_VALUES", 100),
        ("LABEL_CHARACTERS", 3),
    ],
)
def test_input_past_a_limit_is_refused(write, shop, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    path = write(gzip.compress((shop + shop.partition("\n")[2] * 9).encode()))
    with pytest.raises(InputError, match="limit"):
        prepare(read_data(path), Selection("kind", categorical=["city"]))


def test_a_workbook_past_its_limit_is_refused(write, workbook, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        read_data(write(workbook(Data=[["x"], [1]])))
