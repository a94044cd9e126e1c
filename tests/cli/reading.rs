//! Text and Parquet files that are not one clean table. `python/tests` has those that pandas writes.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};

use crate::alignment::{ALIGN, pair};
use crate::workspace::Workspace;

const CHECK: &str = "check job.toml --simulate";
const CLEAN: &str = "id,x,y\n1,10,a\n2,20,b\n3,30,c\n";

pub fn write_parquet<'a>(path: &Path, columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

/// Both parties have this file and these settings.
fn holding(bytes: impl AsRef<[u8]>, private: &str) -> Workspace {
    let workspace = pair("", "", &format!("id = 'id'\n{private}"), "");
    for name in ["bank.csv", "shop.csv"] {
        fs::write(workspace.path(name), &bytes).unwrap();
    }
    workspace
}

/// The bank's table as `align` writes it, without the pseudonyms and with the rows sorted.
fn table(workspace: &Workspace) -> String {
    workspace.succeed(ALIGN);
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_path(workspace.path("out/align/bank/aligned.csv"))
        .unwrap();
    let line = |record: csv::Result<csv::StringRecord>| {
        Vec::from_iter(record.unwrap().iter().skip(1)).join(",") + "\n"
    };
    let mut lines: Vec<_> = reader.records().map(line).collect();
    lines[1..].sort();
    lines.concat()
}

#[test]
fn text_is_decoded_as_it_is_declared_and_never_by_a_guess() {
    let (gbk, text) = (b"id,sex\n1,\xc4\xd0\n2,\xc5\xae\n", "id,sex\n1,男\n2,女\n");
    holding(gbk, "").refuse(ALIGN, "line 2: this is not valid text").saying("\"gbk\" or \"windows-1252\"");
    assert_eq!(table(&holding(gbk, "encoding = 'gbk'")), text);
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(table(&holding(utf16(text), "encoding = 'utf-16le'")), text);
    assert_eq!(table(&holding(utf16(&format!("\u{feff}{text}")), "encoding = 'utf-16'")), text);
    for (bytes, private, cause) in [
        (&b"id,sex\n1,\xe7\x94\xb7\n2,\xe5\xa5\n3,x\n"[..], "", "line 3: this is not valid text"),
        (b"id,sex\n1,\xc4\xd0\n2,\xc5\n", "encoding = 'gbk'", "line 3: this is not valid text"),
        (b"id,Gr\xf6\xdfe\n1,2\n", "", "line 1: this is not valid text"),
        (&utf16(text), "", "line 1: this is not valid text"),
        (b"\xef\xbb\xbfid,x\n1,2\n", "encoding = 'gbk'", "the byte order mark of UTF-8; remove `encoding`"),
    ] {
        holding(bytes, private).refuse(ALIGN, cause);
    }
}

#[test]
fn split_takes_an_encoding_and_writes_utf8() {
    let workspace = holding(b"id,sex,x,y\n1,\xc4\xd0,5,0\n2,\xc5\xae,6,1\nTotal,,11,1\n", "");
    let split = "split bank.csv --label y --party a=x b=sex";
    workspace.refuse(split, "line 2");
    workspace.succeed(&format!("{split} --encoding gbk"));
    assert_eq!(workspace.read("out/split/b.csv"), "id,sex\n1,男\n2,女\n");
}

#[test]
fn totals_footers_and_repeated_headers_are_left_out() {
    for (text, what) in [
        (format!("{CLEAN}Total,60,\n"), "1 row left out as a total, the first on line 5"),
        (CLEAN.replace("3,30", "小计：,30,\n3,30") + "GRAND TOTAL,60,\n", "2 rows left out as a total"),
        (format!("{CLEAN}All,60,\n"), "as a total"),
        (format!("{CLEAN}\n(3 rows)\n"), "as a footer or a rule, the first on line 6"),
        (format!("{CLEAN}(3 rows affected),,\n"), "as a footer"),
        (
            " id | x  | y\n----+----+---\n  1 | 10 | a\n  2 | 20 | b\n  3 | 30 | c\n(3 rows)\n".into(),
            "2 rows left out",
        ),
        (CLEAN.replace("3,30", "id,x,y\n3,30"), "as a repeated header, the first on line 4"),
        (CLEAN.replace("3,30", "\u{feff}\"id\",\"x\",\"y\"\n3,30"), "as a repeated header"),
    ] {
        let workspace = holding(&text, "");
        assert_eq!(table(&workspace), CLEAN, "{text}");
        workspace.succeed(CHECK).saying(what);
    }
    holding("area,id,x\nnorth,1,2\nsouth,2,3\nTotal,,5\n", "")
        .succeed(CHECK)
        .saying("1 row left out as a total");
    holding(format!("{CLEAN}id,y,x\n4,d,40\n"), "").refuse(ALIGN, "line 5: this is a second header");
    holding(format!("{CLEAN}Source: CRM\n"), "")
        .refuse(ALIGN, "line 5")
        .saying("if it is a footer or a note");
    let people = "id,x,cover\n1,2,Total\nALL,3,x\nTotal Ltd,4,y\nid,5,z\n";
    assert_eq!(table(&holding(people, "")), people);
}

#[test]
fn a_header_of_two_rows_gives_joined_names() {
    let (rows, joined) = ("1,2,3,4,5\n", "id,pay.min,pay.max,debt.min,debt.max\n");
    for header in [
        ",pay,pay,debt,debt\n,min,max,min,max\nid,,,,\n",
        "id,pay,pay,debt,debt\n,min,max,min,max\n",
        "id,pay,,debt,\n,min,max,min,max\n",
        "March report,,,,\n,pay,,debt,\nid,min,max,min,max\n",
    ] {
        assert_eq!(table(&holding(format!("{header}{rows}"), "")), format!("{joined}{rows}"), "{header}");
    }
    assert_eq!(table(&holding(format!("Exported by,Ann,today,at noon\n{CLEAN}"), "")), CLEAN);
}

#[test]
fn a_repeated_name_is_read_if_its_columns_agree_or_are_dropped() {
    assert_eq!(table(&holding("id,x,id,y\n1,10,1,a\n2,20,2,b\n3,30,3,c\n", "")), CLEAN);
    let notes = "id,note,x,note\n1,a,2,b\n2,c,3,d\n";
    holding(notes, "").refuse(CHECK, "two columns called `note`, which differ on line 2");
    let workspace = holding(notes, "drop = 'note'");
    workspace.succeed(CHECK);
    assert_eq!(table(&workspace), notes);
}

#[test]
fn padding_by_control_characters_is_trimmed() {
    assert_eq!(table(&holding(CLEAN.replace("2,20,b", "2\0\0,20,b\0") + "\u{1a}", "")), CLEAN);
}

#[test]
fn a_stray_quotation_mark_moves_no_value() {
    let tabs = "id\tsize\tx\n1\t\"Big\" box\t5\n2\t15\"\t6\n3\t\"a \"\"b\"\"\"\t7\n";
    assert_eq!(table(&holding(tabs, "")), "id,size,x\n1,\"Big\" box,5\n2,15\",6\n3,a \"b\",7\n");
    let address = "id,address,x\n1,\"1 High St\nLeeds, Yorkshire, UK\",5\n";
    assert_eq!(table(&holding(address, "")), address.replace('"', ""));
    for (text, cause) in [
        ("id\tnote\tx\n1\ta\t4\n2\t\"\t5\n3\tb\t6\n4\t\"\t7\n", "line 3: a lone quotation mark"),
        ("id\tnote\tx\n1\t\"tall\t5\n2\tb\t6\n3\t\"short\t7\n", "line 2: a lone quotation mark"),
        ("id,note,x\n1,\"tall,5\n2,b,6\n3,6 ft 2\",7\n", "line 2: a lone quotation mark"),
        ("id,note\n1,a\n2,\"say \\\"hi\\\"\"\n", "line 3: a quotation mark is escaped with a backslash"),
        ("id,note\n1,\"Big\" box\n", "line 2: a field starts with a quotation mark"),
    ] {
        holding(text, "").refuse(ALIGN, cause);
    }
}

#[test]
fn a_folder_of_parquet_files_is_one_table() {
    let workspace = holding(CLEAN, "");
    workspace.edit("job.toml", "bank.csv", "parts");
    let part = |name: &str, columns: &[(&str, i64)]| {
        let arrays =
            columns.iter().map(|&(name, value)| (name, Arc::new(Int64Array::from(vec![value])) as ArrayRef));
        write_parquet(&workspace.path(&format!("parts/{name}.parquet")), arrays);
    };
    part("y=a%2Fb/part-0", &[("id", 1), ("x", 10)]);
    part("y=a%2Fb/part-1", &[("x", 20), ("id", 2)]);
    part("y=__HIVE_DEFAULT_PARTITION__/part-0", &[("id", 3), ("x", 30)]);
    workspace.write("parts/_SUCCESS", "");
    workspace.write("parts/y=a%2Fb/.part-0.parquet.crc", "crc");
    assert_eq!(table(&workspace), "id,x,y\n1,10,a/b\n2,20,a/b\n3,30,\n");

    part("y=c/part-0", &[("id", 4)]);
    workspace.refuse(ALIGN, "part-0.parquet and the folder's first file differ in the column `x`");
    workspace.write("parts/a.csv", CLEAN);
    workspace.refuse(ALIGN, "a.csv is not a whole Parquet file");
    fs::create_dir(workspace.path("parts/_temporary")).unwrap();
    workspace.refuse(ALIGN, "its job is unfinished");
}

#[test]
fn a_total_in_parquet_is_left_out_too() {
    let workspace = holding("id\n1\n2\nTotal\n", "");
    let ids: ArrayRef = Arc::new(StringArray::from(vec!["1", "Total", "2"]));
    write_parquet(
        &workspace.path("bank.csv"),
        [("id", ids), ("x", Arc::new(Int64Array::from(vec![5, 11, 6])))],
    );
    assert_eq!(table(&workspace), "id,x\n1,5\n2,6\n");
}

#[test]
fn a_file_that_is_written_to_while_it_is_read_is_refused() {
    let workspace = holding(CLEAN, "");
    let rows: String = (4..60_000).map(|id| format!("{id},1,a\n")).collect();
    workspace.write("bank.csv", &format!("{CLEAN}{rows}"));
    let (mut file, done) =
        (File::options().append(true).open(workspace.path("bank.csv")).unwrap(), AtomicBool::new(false));
    let finished = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                file.write_all(b"\n").unwrap();
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        });
        let finished = workspace.start(ALIGN).finish();
        done.store(true, Ordering::Relaxed);
        finished
    });
    finished.with_status(2).saying("bank.csv changed while it was read");
}

#[test]
fn a_windows_path_in_double_quotes_gets_a_hint() {
    for path in [r#""C:\data\loans.csv""#, r#""C:\Users\ann\loans.csv""#, r#""D:\temp\new.csv""#] {
        let workspace = holding(CLEAN, "");
        workspace.edit("job.toml", "'bank.csv'", path);
        workspace.refuse(ALIGN, "in single quotes");
    }
}
