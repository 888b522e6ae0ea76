"""Files as R, Weka, LIBSVM and spreadsheets write them."""

import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from kernreg._base.errors import InputError
from kernreg._tables import ReadOptions, Selection, guess_task, prepare, read_batches, read_data

ARFF = """% From Weka
@RELATION 'the weather'

@ATTRIBUTE\t'air temperature'\tREAL
@attribute outlook {sunny, 'light rain'}
@attribute floor {1,2}
@attribute seen date "yyyy-MM-dd"
@attribute play {01,2,3}
@data
21.5,sunny,1,2024-01-02,01
% a remark
?,'light rain',2,2024-01-03,2
18,?,1,2024-01-04,3
"""


def test_arff_keeps_its_declared_types_and_spelling(write):
    data = read_data(write(ARFF))
    assert guess_task(data, "play", []) == "classification"
    training = prepare(data, Selection("play"))
    assert_array_equal(training.X["air temperature"], [21.5, np.nan, 18])
    assert training.X["outlook"].tolist() == ["sunny", "light rain", ""]
    assert training.step.schema.categorical == ("outlook", "floor")
    assert training.y.tolist() == ["01", "2", "3"]
    (batch,) = read_batches(write(ARFF), training.step.fit(training.X), notes=[])
    assert list(batch.lines) == [10, 12, 13]


def test_sparse_arff_rows_hold_zeros_and_first_categories(write):
    head = "@relation r\n@attribute a numeric\n@attribute b real\n@attribute y {p,q}\n@data\n"
    training = prepare(read_data(write(head + "{0 1.5, 2 q}\n{1 2.5}\n")), Selection("y"))
    assert_array_equal(training.X, [[1.5, 0], [0, 2.5]])
    assert training.y.tolist() == ["q", "p"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("18,?", "18,foggy", "line 13.*does not list"),
        ("18,?,", "18,", "line 13.*one value for each"),
        ("18,?", "warm,?", "line 13.*'warm' is not a number"),
        ("floor {1,2}", "floor relational", "line 6.*type"),
        ("2024-01-04,3", "2024-01-04,3,{2}", "line 13.*instance weight"),
        ("18,?", "18,it's", "line 13.*stray '"),
        ("18,?,1,2024-01-04,3", "{0 1, 5 2}", "line 13.*index that is not from 0 to 4"),
        ("floor {1,2}", "floor {1,2", "line 6.*type"),
        ("@attribute floor", "@attribute outlook", "line 6.*repeats"),
    ],
)
def test_a_fault_in_arff_names_its_line(write, old, new, message):
    with pytest.raises(InputError, match=message):
        prepare(
            read_data(write(ARFF.replace("?,'l", "20,'l").replace(old, new))), Selection("play")
        )


MANY = ",".join(f"v{i}" for i in range(40))


@pytest.mark.parametrize(
    ("declaration", "row", "expected"),
    [
        (f"c {{{MANY}}} % the state", "1,v39 % first", ["c", "v39"]),
        (f"c {{{MANY},New York}}", "1\tYork", ["c", "York"]),
        ("'owns real estate' {1,2,3}", "1 3,", ["owns real estate", "3"]),
        ("c{x,y}", "1,,y,", ["c", "y"]),
        ("'c' { 'x', \"5% {y}\" }", "1 , '5% {y}', {1}", ["c", "5% {y}"]),
        (r"c {'it\'s','a\\b\101'}", r"1,'a\\b\101'", ["c", r"a\bA"]),
        ("c {x,y}", "{0 1}", ["c", "x"]),
        ("c {x,y}", "{0 1,1 y},{1.0}", ["c", "y"]),
        ("c {x,y}", "1,", ["c", "?"]),
    ],
)
def test_arff_is_split_as_weka_splits_it(write, declaration, row, expected):
    data = read_data(
        write(f"@relation r\n@attribute a real [0,9]\n@attribute {declaration}\n@DATA\n{row}")
    )
    assert (data.columns[0], data.nominal) == (["1"], {1})
    assert [data.names[1], *data.columns[1]] == expected


def test_arff_weights_do_not_matter_in_prediction(write):
    training = prepare(read_data(write(ARFF)), Selection("play"))
    path = write(ARFF.replace("-04,3", "-04,3,{2.5}"))
    (batch,) = read_batches(path, training.step.fit(training.X), notes=[])
    assert batch.X.equals(training.X)


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize(
    "titles", ["", "Pipes\nMeasured in the year 2024\n", "All pipes in stock\nas of today\n"]
)
def test_rs_escaped_quotes_below_titles(write, separator, titles):
    pipes = ['3" steel', 'say "hi", ok', '4"', '3" by 4" oak', "copper", "a\\b"]
    rows = [['"x"', '"pipe"', '"y"']]
    rows += [
        [f'"{i}"', f"{i}.5", '"{}"'.format(pipe.replace('"', '\\"')), '"p"']
        for i, pipe in enumerate(pipes)
    ]
    data = read_data(write(titles + "".join(separator.join(row) + "\n" for row in rows)))
    assert (data.names[1:], data.columns[2]) == (["x", "pipe", "y"], pipes)


def test_a_backslash_before_a_closing_quote_is_no_escape(write):
    data = read_data(write('x,a,b\n1,"C:\\dir\\","x"\n2,"D:\\",y\n3,"a\\""b",z\n'))
    assert data.columns[1] == ["C:\\dir\\", "D:\\", 'a\\"b']


def test_xlsxwriters_placeholder_for_a_formula_is_not_a_zero(write):
    frame = pd.DataFrame({"x": [0, 1.5, 2.5], "twice": [0, "=2*A3", 5], "y": list("pqp")})
    frame.to_excel(saved := io.BytesIO(), index=False, engine="xlsxwriter")
    data = read_data(write(saved.getvalue()))
    with pytest.raises(InputError, match=r"line 3, column 'twice'.*no saved value"):
        prepare(data, Selection("y"))
    assert prepare(data, Selection("y", drop=["twice"])).X["x"].tolist() == [0, 1.5, 2.5]
    # A spreadsheet program that has calculated the formulas no longer asks for that.
    calculated = edited(saved.getvalue(), b' fullCalcOnLoad="1"', b"")
    assert read_data(write(calculated)).columns[1] == ["0", "0", "5"]


def edited(workbook, old, new):
    with (
        zipfile.ZipFile(io.BytesIO(workbook)) as a,
        zipfile.ZipFile(saved := io.BytesIO(), "w") as b,
    ):
        for name in a.namelist():
            b.writestr(name, a.read(name).replace(old, new))
    return saved.getvalue()


@pytest.mark.filterwarnings("error")
def test_a_drop_down_list_is_read_without_a_warning(write, workbook):
    extension = b'<extLst><ext uri="{CCE6A557-97BC-4b89-ADB6-D9C93CAAB3DF}"/></extLst></worksheet>'
    content = edited(workbook(Data=[["x", "y"], [1, "p"]]), b"</worksheet>", extension)
    assert read_data(write(content)).columns == [["1"], ["p"]]


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("names", [["1", "2", "4"], ["Mazda RX4", "Datsun 710", "Valiant"]])
def test_rs_header_is_one_field_short(write, separator, names):
    rows = [['"a"', '"b"', '"y"']]
    rows += [[f'"{name}"', f"{i}.5", "NA" if i else "7", '"p q"'] for i, name in enumerate(names)]
    path = write("".join(separator.join(row) + "\n" for row in rows))
    training = prepare(read_data(path), Selection("y"))
    assert_array_equal(training.X, [[0.5, 7], [1.5, np.nan], [2.5, np.nan]])
    assert training.y.tolist() == ["p q"] * 3
    (batch,) = read_batches(path, training.step.fit(training.X), notes=[], keep=["1"])
    assert list(batch.kept["1"]) == names


@pytest.mark.parametrize("seed", range(12))
def test_columns_aligned_by_any_mix_of_spaces_and_tabs(write, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 3)).round(2)
    rows = [["a", "b", "c", "y"]][: seed % 2] + [[*map(str, x), "pq"[int(x[0] > 0)]] for x in X]
    # The same gaps on every line, or others on each.
    gaps = rng.choice([" ", "   ", "\t", " \t", "\t\t"], (1 if seed < 6 else len(rows), 4))
    gaps = np.broadcast_to(gaps, (len(rows), 4))
    lines = ("".join(map(str.__add__, r, g)).rstrip() for r, g in zip(rows, gaps, strict=True))
    assert_array_equal(prepare(read_data(write("\n".join(lines))), Selection("last")).X, X)


def test_a_number_and_a_word_in_one_cell_point_to_the_flag_that_parts_them(write):
    path = write("".join(f"{i % 7}.5\t{i}.25 {'pq'[i % 2]}\n" for i in range(40)))
    with pytest.raises(InputError, match="--separator space"):
        guess_task(read_data(path, ReadOptions(header=False)), "last", [])
    assert read_data(path, ReadOptions(separator="space")).columns[2] == ["p", "q"] * 20


def test_spaces_within_the_cells_of_a_tsv_file_stay(write):
    data = read_data(write("x\tcity\n1.5\tNew York\n2.5\tSan Jose\n\tLos Angeles\n"))
    assert data.columns == [["1.5", "2.5", ""], ["New York", "San Jose", "Los Angeles"]]


@pytest.mark.parametrize(
    "form",
    [
        "US${:,.2f}",
        "R$ {:.2f}",
        "EUR {:.0f}",
        "{:.0f} kr",
        "-${:.2f}",
        "₹{:,.0f}",
        "{:.1f}%",
        "(${:.2f})",
        "{:.1f} mm",
        "{:.0f}°C",
    ],
)
def test_amounts_are_numbers_as_input_and_as_target(write, form):
    amounts = 1200 + 37.0 * (np.arange(20) ** 2 % 19)
    rows = "".join(f"{i % 3}.5;{form.format(amount)};{i % 2}\n" for i, amount in enumerate(amounts))
    data = read_data(write(f"x;price;y\n{rows}"))
    expected = amounts * (-1 if form[0] in "-(" else 1) / (100 if "%" in form else 1)
    assert_array_equal(prepare(data, Selection("y")).X["price"], expected)
    assert guess_task(data, "price", []) == "regression"
    assert_array_equal(prepare(data, Selection("price"), "regression").y, expected)


@pytest.mark.parametrize("labels", [("3", "1,2", "2,3"), ("1,2",) * 3, ("a,b", "c", "a,c")])
def test_libsvm_rows_with_several_labels_are_refused_as_such(write, labels):
    with pytest.raises(InputError, match="is not one label"):
        read_data(write("".join(f"{label} 1:0.5 2:{i}\n" for i, label in enumerate(labels))))


def test_a_formula_without_a_saved_value_is_not_a_missing_value(write, workbook):
    rows = [["x", "twice", "y"], [1.5, 3, "p"], [2.5, "=2*A3", "q"], [0.5, 1, "p"]]
    data = read_data(write(workbook(Data=rows)))
    with pytest.raises(InputError, match=r"line 3, column 'twice'.*no saved value.*--drop"):
        prepare(data, Selection("y"))
    assert prepare(data, Selection("y", drop=["twice"])).step.schema.inputs == ("x",)
    rows[2][1] = None
    book, saved = openpyxl.load_workbook(io.BytesIO(workbook(Data=rows))), io.BytesIO()
    book["Data"]["B3"].number_format = "0.00"  # An empty cell that is in the file all the same.
    book.save(saved)
    training = prepare(read_data(write(saved.getvalue())), Selection("y"))
    assert_array_equal(training.X["twice"], [3, np.nan, 1])
    rows[2][1] = "=2*A3"
    with pytest.raises(InputError, match="no saved value"):
        list(read_batches(write(workbook(Data=rows)), training.step.fit(training.X), notes=[]))


def test_a_kernel_matrix_is_read_as_one_or_refused(write):
    # The example of LIBSVM's README, with its rows in another order.
    path = write("45 0:2 1:6 2:18 3:0\n15 0:1 1:4 2:6 3:1\n25 0:3 1:1 2:0 3:1\n")
    with pytest.raises(InputError, match=r"--kernel precomputed, or --zero-based"):
        prepare(read_data(path))
    training = prepare(read_data(path), Selection(precomputed=True))
    assert_array_equal(training.step.fit_transform(training.X), [[18, 6, 0], [6, 4, 1], [0, 1, 1]])
    (batch,) = read_batches(write("15 0:? 1:2 2:0 3:1\n"), training.step, notes=[])
    assert_array_equal(training.step.transform(batch.X), [[0, 2, 1]])
    with pytest.raises(InputError, match="all 3 rows"):
        list(read_batches(write("15 0:1 1:2 2:5\n"), training.step, ReadOptions(), notes=[]))
    with pytest.raises(InputError, match=r"line 2: .*all 3 rows"):
        list(read_batches(write("15 0:? 1:2 2:0 3:0\n15 0:? 1:2\n"), training.step, notes=[]))


def test_a_training_matrix_may_omit_zeros_but_not_be_cut_short(write):
    text = "1 0:1 1:4 2:6 3:1\n0 0:2 1:6 2:18\n1 0:3 1:1 3:1\n"
    training = prepare(read_data(write(text)), Selection(precomputed=True))
    assert_array_equal(training.step.fit_transform(training.X), [[4, 6, 1], [6, 18, 0], [1, 0, 1]])
    with pytest.raises(InputError, match=r"line 1: .*all 3 rows"):
        prepare(read_data(write(text.replace("2:6 3:1", "2:6"))), Selection(precomputed=True))
