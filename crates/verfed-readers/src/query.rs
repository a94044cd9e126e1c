//! The rows of a PostgreSQL query, streamed as text and typed by their columns.

use std::fmt::Display;

use chrono::{DateTime, NaiveDate, NaiveDateTime};
use postgres::types::{Kind, Type};
use verfed_core::{Error, Result};
use verfed_data::table::{Builder, Cell, Date, Format, Stored};

use crate::database::{Database, explain};

/// The session's settings. With them the query can change nothing and cannot hang, and its values are written
/// in one way whatever the server's defaults.
const SESSION: &str = "set default_transaction_read_only = on; set datestyle = iso; set extra_float_digits \
                       = 3; set client_encoding = utf8; set lock_timeout = '1min'; set statement_timeout = \
                       '6h'";

pub(super) fn read(database: &Database, builder: &mut Builder) -> Result<()> {
    let failed = |cause: &dyn Display| Error::own(format!("cannot run {}: {cause}", database.name()));
    let mut client = database.connect()?;
    let statement = client.batch_execute(SESSION).and_then(|()| client.prepare(&database.query));
    let statement = statement.map_err(|cause| failed(&explain(&cause)))?;
    let columns = statement.columns();
    builder.header(&Vec::from_iter(columns.iter().map(|column| column.name().to_owned())), Format::Arrow)?;
    for (place, _) in
        columns.iter().enumerate().filter(|(_, column)| matches!(column.type_().kind(), Kind::Enum(_)))
    {
        builder.mark_categorical(place);
    }

    let copy = client.copy_out(&format!("copy ({}\n) to stdout with (format csv)", database.query));
    let mut rows = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(copy.map_err(|cause| failed(&explain(&cause)))?);
    let (mut record, mut row) = (csv::StringRecord::new(), 1);
    while rows.read_record(&mut record).map_err(|cause| match cause.kind() {
        csv::ErrorKind::Io(cause) => failed(&explain(cause)),
        _ => failed(&cause),
    })? {
        for (place, (text, column)) in record.iter().zip(columns).enumerate() {
            builder.push(place, typed(text, column.type_()).unwrap_or(Cell::from_text(text).into()))?;
        }
        builder.end_rows(row..row + 1)?;
        row += 1;
    }
    Ok(())
}

/// Parses a value as Parquet would have typed it. Any other stays text.
fn typed(text: &str, kind: &Type) -> Option<Stored<'static>> {
    let date = |moment: NaiveDateTime, offset| {
        Cell::Date(Date { day: moment.date(), time: Some(moment.time()), offset })
    };
    Some(Stored::Cell(match *kind {
        _ if text.is_empty() => Cell::Empty,
        Type::BOOL => Cell::Bool(text == "t"),
        Type::INT2 | Type::INT4 | Type::INT8 => Cell::Integer(text.parse().ok()?),
        Type::FLOAT4 => return text.parse().ok().map(Stored::Float),
        Type::FLOAT8 => Cell::Number(text.parse().ok()?),
        Type::NUMERIC => {
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            match (format!("{whole}{fraction}").parse(), fraction.len().try_into()) {
                (Ok(units), Ok(scale)) => return Some(Stored::Decimal { units, scale }),
                _ => Cell::Number(text.parse().ok()?),
            }
        }
        Type::DATE => Cell::Date(Date { day: text.parse::<NaiveDate>().ok()?, time: None, offset: None }),
        Type::TIMESTAMP => date(NaiveDateTime::parse_from_str(text, "%F %T%.f").ok()?, None),
        Type::TIMESTAMPTZ => {
            let moment = DateTime::parse_from_str(text, "%F %T%.f%#z").ok()?;
            date(moment.naive_local(), Some(*moment.offset()))
        }
        _ => match kind.kind() {
            Kind::Domain(base) => return typed(text, base),
            _ => return None,
        },
    }))
}
