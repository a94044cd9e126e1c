//! Cells that a spreadsheet would run, and small files that unpack without end.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, DictionaryArray, Int32Array, Int64Array, StringViewArray};
use flate2::Compression;
use flate2::write::GzEncoder;
use parquet::basic::{Compression as Packing, Encoding};
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::alignment::{ALIGN, pair};
use crate::reading::write_parquet;
use crate::workspace::Workspace;

const PHONES: [&str; 3] = ["+442079460958", "+44 (20) 7946-0959", "+1-202-555-0143"];

/// Every cell of every CSV file under a folder.
fn cells(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(cells(&path));
        } else if path.extension().is_some_and(|extension| extension == "csv") {
            for record in csv::ReaderBuilder::new().has_headers(false).from_path(path).unwrap().records() {
                found.extend(record.unwrap().iter().map(String::from));
            }
        }
    }
    found
}

#[test]
fn no_id_name_or_level_is_a_formula_in_any_file_and_phones_and_numbers_are_as_they_came() {
    let workspace = Workspace::empty();
    let row = |row: usize| {
        let id = PHONES.get(row).map_or(format!("=RUN({row})"), |phone| phone.to_string());
        let label = if (row * 7 % 10 < 3) != row.is_multiple_of(3) { "+RUN" } else { "-RUN" };
        format!("{id},{label},-{}.5,{},{}\n", row % 17, ["@RUN(1)", "-RUN(2)", "+RUN(3)"][row % 3], row % 13)
    };
    let rows: String = (0..300).map(row).collect();
    workspace.write("all.csv", &format!("@RUN_id,=RUN_y,=RUN_x,+RUN_kind,z\n{rows}"));
    workspace.succeed(
        "split all.csv --id @RUN_id --label =RUN_y --positive +RUN --party bank=+RUN_kind --party shop=*",
    );
    let job = workspace.read("out/split/job.toml");
    workspace.write("out/split/job.toml", &(job + "[model]\ncipher = 'plain'\nmax_passes = 2"));
    for command in ["align", "features", "train", "drift --model out/train"] {
        workspace.succeed(&format!("{command} out/split/job.toml --simulate"));
    }
    // The model knows names, levels and ids by their marked spelling, and must find them in the plain one.
    let predict = "predict out/split/job.toml --simulate --model out/train";
    workspace.succeed(predict);
    workspace.succeed(&format!("{predict} --data bank=all.csv --out out/plain"));
    let scores = workspace.rows("out/plain/bank/scores.csv");
    assert_eq!(scores, workspace.rows("out/predict/bank/scores.csv"));
    assert!(scores.iter().all(|row| !row["probability"].is_empty() && row["warning"].is_empty()));
    assert!(scores.iter().map(|row| &row["id"]).take(4).eq(PHONES.iter().chain(&["'=RUN(3)"])));

    let all = cells(&workspace.path("out"));
    let runs = |cell: &&String| cell.starts_with(['=', '+', '-', '@']) && cell.contains("RUN");
    assert_eq!(all.iter().find(runs), None);
    for folder in ["out/split", "out/align"] {
        let own = cells(&workspace.path(folder));
        assert!(
            PHONES
                .iter()
                .chain(&["-16.5", "'=RUN_x", "'-RUN(2)"])
                .all(|cell| own.contains(&cell.to_string()))
        );
    }
}

/// Every row has the same text of `length` bytes, which is stored once.
fn write_dictionary_bomb(path: &Path, column: &str, rows: usize, length: usize) {
    let schema = format!("message table {{ required int64 id; required binary {column}; }}");
    let schema = Arc::new(parquet::schema::parser::parse_message_type(&schema).unwrap());
    let settings = WriterProperties::builder()
        .set_compression(Packing::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_dictionary_enabled("id".into(), false)
        .set_column_encoding("id".into(), Encoding::DELTA_BINARY_PACKED);
    let mut file =
        SerializedFileWriter::new(File::create(path).unwrap(), schema, settings.build().into()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut ids = group.next_column().unwrap().unwrap();
    ids.typed::<Int64Type>().write_batch(&Vec::from_iter(0..rows as i64), None, None).unwrap();
    ids.close().unwrap();
    let mut notes = group.next_column().unwrap().unwrap();
    notes
        .typed::<ByteArrayType>()
        .write_batch(&vec![ByteArray::from(vec![b'a'; length]); rows], None, None)
        .unwrap();
    notes.close().unwrap();
    group.close().unwrap();
    file.close().unwrap();
}

#[test]
fn a_parquet_file_whose_rows_share_one_huge_value_is_refused() {
    let workspace = pair("id\n1\n", "", "id = 'id'", "");
    for column in ["note (UTF8)", "note"] {
        write_dictionary_bomb(&workspace.path("shop.csv"), column, 1100, 1 << 18);
        assert!(workspace.path("shop.csv").metadata().unwrap().len() < 30_000);
        for command in [ALIGN, "check job.toml --simulate"] {
            workspace.refuse(command, "column `note`: the cells of over 1 KiB come to more than the limit");
        }
    }

    let values = Arc::new(StringViewArray::from(vec!["a".repeat(5000)]));
    let notes = DictionaryArray::<Int32Type>::new(Int32Array::from(vec![0; 3]), values);
    let ids: ArrayRef = Arc::new(Int64Array::from(vec![1, 2, 3]));
    write_parquet(&workspace.path("shop.csv"), [("id", ids), ("note", Arc::new(notes))]);
    workspace.succeed(ALIGN);
    assert_eq!(workspace.rows("out/align/shop/aligned.csv")[0]["note"].len(), 5000);
}

#[test]
fn a_parquet_file_whose_short_cells_would_fill_the_memory_is_refused() {
    let workspace = pair("id\n1\n", "", "id = 'id'", "");
    write_dictionary_bomb(&workspace.path("shop.csv"), "note (UTF8)", 600_000, 1000);
    workspace.refuse("check job.toml --simulate", "the table unpacks to more than the limit");
}

/// A sheet of ids and notes. Every note is the one shared string, and `padding` follows that in its part.
fn write_workbook(path: &Path, (rows, notes): (usize, usize), note: &str, padding: &str) {
    let text = |text: &str| format!("<c t='inlineStr'><is><t>{text}</t></is></c>");
    let names: String = (0..notes).map(|column| text(&format!("note{column}"))).collect();
    let row = |id| format!("<row><c><v>{id}</v></c>{}</row>", "<c t='s'><v>0</v></c>".repeat(notes));
    let rows: String = (1..=rows).map(row).collect();
    let relation = |kind: &str, target: &str| {
        let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!("<Relationships><Relationship Id='a' Type='{kind}' Target='{target}'/></Relationships>")
    };
    let parts = [
        ("_rels/.rels", relation("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/sheet1.xml")),
        (
            "xl/workbook.xml",
            "<workbook><sheets><sheet name='s' sheetId='1' r:id='a'/></sheets></workbook>".into(),
        ),
        ("xl/sharedStrings.xml", format!("<sst><si><t>{note}</t></si>{padding}</sst>")),
        (
            "xl/worksheets/sheet1.xml",
            format!("<worksheet><sheetData><row>{}{names}</row>{rows}</sheetData></worksheet>", text("id")),
        ),
    ];
    let mut archive = ZipWriter::new(File::create(path).unwrap());
    for (name, contents) in parts {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(contents.as_bytes()).unwrap();
    }
    archive.finish().unwrap();
}

#[test]
fn a_workbook_that_unpacks_to_a_huge_size_is_refused() {
    let workspace = pair("id\n1\n", "", "id = 'id'", "");
    let (path, long) = (workspace.path("shop.csv"), "a".repeat(1 << 18));
    write_workbook(&path, (3, 1), &long, "");
    workspace.succeed(ALIGN);
    assert_eq!(workspace.rows("out/align/shop/aligned.csv")[0]["note0"], long);
    for (shape, column) in [((1100, 1), "column `note0`: the"), ((1, 1100), "")] {
        write_workbook(&path, shape, &long, "");
        workspace.refuse(ALIGN, &format!("{column} cells of over 1 KiB come to more than the limit"));
    }
    write_workbook(&path, (3, 1), "a", &" ".repeat(160 << 20));
    workspace.refuse(ALIGN, "the workbook unpacks to more than the limit");
}

fn packed(text: &str) -> Vec<u8> {
    let mut member = GzEncoder::new(Vec::new(), Compression::fast());
    member.write_all(text.as_bytes()).unwrap();
    member.finish().unwrap()
}

#[test]
fn an_endless_row_is_refused_though_it_has_no_id_or_its_id_may_repeat() {
    for (id, private) in [("", ""), ("Total", ""), ("p1", "duplicates = 'first'")] {
        let workspace = pair("id\n1\n", "", &format!("id = 'id'\n{private}"), "");
        let rows = format!("{id},{}\n", "x".repeat(1000)).repeat(1000);
        let file = [packed("id,note\n"), packed(&rows).repeat(150), b"not gzip".into()].concat();
        fs::write(workspace.path("shop.csv"), file).unwrap();
        workspace.refuse("check job.toml --simulate", "this row repeats for more than the limit");
    }
}

#[test]
fn a_gzip_file_that_repeats_its_rows_without_end_is_refused_early() {
    let workspace = pair("id\n1\n", "", "id = 'id'", "");
    for period in [1, 7] {
        let rows: String =
            (0..7 * 128).map(|row| format!("p{},{}\n", row % period, "x".repeat(1000))).collect();
        // A reader that came to the end would report the bytes there.
        let file = [packed("id,note\n"), packed(&rows).repeat(100), b"not gzip".into()].concat();
        fs::write(workspace.path("shop.csv"), file).unwrap();
        for command in [ALIGN, "check job.toml --simulate"] {
            workspace.refuse(command, "have the same id");
        }
    }
}
