//! What the xlsx library does not take from a workbook's zip archive.

use std::io::{Cursor, Read, Write};

use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// A workbook's bytes, ready for the xlsx library, and what its archive says about it.
pub(super) struct Archive {
    /// The workbook, with its East Asian date formats changed to one that the library knows as a date.
    pub bytes: Vec<u8>,
    /// Whether its writer left the formulas for a spreadsheet to work out.
    pub is_uncalculated: bool,
    /// The size of its parts, by their own account.
    pub unpacked_bytes: u64,
}

const STYLES: &str = "xl/styles.xml";
const MAX_PART_BYTES: u64 = 64 << 20;

impl Archive {
    pub fn open(bytes: Vec<u8>) -> ZipResult<Self> {
        let mut zip = ZipArchive::new(Cursor::new(&bytes))?;
        let sizes = (0..zip.len()).filter_map(|index| Some(zip.by_index_raw(index).ok()?.size()));
        let unpacked_bytes = sizes.fold(0, u64::saturating_add);
        let mut text = |name| {
            let mut text = String::new();
            zip.by_name(name).ok()?.take(MAX_PART_BYTES).read_to_string(&mut text).ok().map(|_| text)
        };
        let is_uncalculated =
            text("xl/workbook.xml").is_some_and(|text| text.contains("fullCalcOnLoad=\"1\""));
        let Some(styles) = text(STYLES).and_then(|styles| with_plain_dates(&styles)) else {
            return Ok(Self { bytes, is_uncalculated, unpacked_bytes });
        };
        let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
        for index in 0..zip.len() {
            let part = zip.by_index_raw(index)?;
            if part.name() != STYLES {
                copy.raw_copy_file(part)?;
            }
        }
        copy.start_file(STYLES, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
        copy.write_all(styles.as_bytes())?;
        Ok(Self { bytes: copy.finish()?.into_inner(), is_uncalculated, unpacked_bytes })
    }
}

/// Replaces the built-in Chinese, Japanese, Korean and Thai formats for dates with a plain one. Returns
/// `None` if no cell has any.
fn with_plain_dates(styles: &str) -> Option<String> {
    let (before, cells) = styles.split_at(styles.find("cellXfs")?);
    let defined = before.rfind("numFmts").map_or("", |end| &before[..end]);
    let builtin = (27..=36).chain(50..=58).chain(71..=77).map(|id| format!("numFmtId=\"{id}\""));
    let changed = builtin
        .filter(|id| !defined.contains(id))
        .fold(cells.to_owned(), |cells, id| cells.replace(&id, "numFmtId=\"14\""));
    (changed != cells).then(|| before.to_owned() + &changed)
}
