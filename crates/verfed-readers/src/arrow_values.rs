//! The values of an Arrow array, as cells.

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::{as_datetime, as_time};
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_schema::{DataType, Field, TimeUnit};
use chrono::{FixedOffset, Offset, TimeZone};
use verfed_core::Result;
use verfed_data::table::{Cell, Date, Stored, widen};

/// The key of a field's metadata that names its extension type, and the name of a UUID's.
pub(super) const UUID: (&str, &str) = ("ARROW:extension:name", "arrow.uuid");

/// Tells whether [`each`] can read values of this type.
pub(super) fn is_single(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_single(values),
        DataType::Interval(_) | DataType::RunEndEncoded(..) => false,
        other => !other.is_nested(),
    }
}

/// Hands each value of the array to `take`, in order. `field` is the column that it belongs to.
pub(super) fn each(array: &dyn Array, field: &Field, take: impl FnMut(Stored) -> Result<()>) -> Result<()> {
    let (array, rows): (_, Vec<_>) = match array.as_any_dictionary_opt() {
        Some(coded) if coded.values().is_empty() => (array, vec![None; array.len()]),
        Some(coded) => {
            let (keys, values) = (coded.normalized_keys().into_iter().enumerate(), coded.values().as_ref());
            let valid = |(row, key)| (array.is_valid(row) && values.is_valid(key)).then_some(key);
            (values, keys.map(valid).collect())
        }
        None => {
            let nulls = array.nulls();
            let valid = |row| nulls.is_none_or(|nulls| nulls.is_valid(row)).then_some(row);
            (array, (0..array.len()).map(valid).collect())
        }
    };
    Values { array, rows, take }.read(is_uuid(field))
}

pub(super) fn is_uuid(field: &Field) -> bool {
    field.metadata().get(UUID.0).is_some_and(|name| name == UUID.1)
}

struct Values<'a, F> {
    array: &'a dyn Array,
    /// The index of each row's value in `array`, unless it is null.
    rows: Vec<Option<usize>>,
    take: F,
}

impl<'a, F: FnMut(Stored) -> Result<()>> Values<'a, F> {
    fn read(self, is_uuid: bool) -> Result<()> {
        use DataType as T;
        use TimeUnit::*;
        let (array, text) = (self.array, |text| Cell::from_text(text).into());
        match array.data_type() {
            T::Boolean => self.map(|row| Cell::Bool(array.as_boolean().value(row)).into()),
            T::Int8 => self.integers::<Int8Type>(),
            T::Int16 => self.integers::<Int16Type>(),
            T::Int32 => self.integers::<Int32Type>(),
            T::Int64 => self.integers::<Int64Type>(),
            T::UInt8 => self.integers::<UInt8Type>(),
            T::UInt16 => self.integers::<UInt16Type>(),
            T::UInt32 => self.integers::<UInt32Type>(),
            T::UInt64 => self.integers::<UInt64Type>(),
            T::Float16 => self.primitives::<Float16Type>(|number| Stored::Float(number.into())),
            T::Float32 => self.primitives::<Float32Type>(Stored::Float),
            T::Float64 => self.primitives::<Float64Type>(|number| Cell::Number(number).into()),
            &T::Decimal32(_, scale) => self.decimals::<Decimal32Type>(scale),
            &T::Decimal64(_, scale) => self.decimals::<Decimal64Type>(scale),
            &T::Decimal128(_, scale) => self.decimals::<Decimal128Type>(scale),
            &T::Decimal256(_, scale) => self.primitives::<Decimal256Type>(|units| match units.to_i128() {
                Some(units) => Stored::Decimal { units, scale },
                None => {
                    let (low, high) = units.to_parts();
                    let high = widen::decimal(high, scale) * 2f64.powi(128);
                    Cell::Number(high + low as f64 * widen::decimal(1, scale)).into()
                }
            }),
            T::Utf8 => self.map(|row| text(array.as_string::<i32>().value(row))),
            T::LargeUtf8 => self.map(|row| text(array.as_string::<i64>().value(row))),
            T::Utf8View => self.map(|row| text(array.as_string_view().value(row))),
            T::Binary => self.texts(|row| hex::encode(array.as_binary::<i32>().value(row))),
            T::LargeBinary => self.texts(|row| hex::encode(array.as_binary::<i64>().value(row))),
            T::BinaryView => self.texts(|row| hex::encode(array.as_binary_view().value(row))),
            T::FixedSizeBinary(16) if is_uuid => {
                self.texts(|row| uuid(array.as_fixed_size_binary().value(row)))
            }
            T::FixedSizeBinary(_) => self.texts(|row| hex::encode(array.as_fixed_size_binary().value(row))),
            T::Date32 => self.dates::<Date32Type>(None),
            T::Date64 => self.dates::<Date64Type>(None),
            T::Timestamp(Second, zone) => self.dates::<TimestampSecondType>(zone.as_deref()),
            T::Timestamp(Millisecond, zone) => self.dates::<TimestampMillisecondType>(zone.as_deref()),
            T::Timestamp(Microsecond, zone) => self.dates::<TimestampMicrosecondType>(zone.as_deref()),
            T::Timestamp(Nanosecond, zone) => self.dates::<TimestampNanosecondType>(zone.as_deref()),
            T::Time32(Second) => self.times::<Time32SecondType>(),
            T::Time32(_) => self.times::<Time32MillisecondType>(),
            T::Time64(Microsecond) => self.times::<Time64MicrosecondType>(),
            T::Time64(_) => self.times::<Time64NanosecondType>(),
            T::Duration(Second) => self.seconds::<DurationSecondType>(0),
            T::Duration(Millisecond) => self.seconds::<DurationMillisecondType>(3),
            T::Duration(Microsecond) => self.seconds::<DurationMicrosecondType>(6),
            T::Duration(Nanosecond) => self.seconds::<DurationNanosecondType>(9),
            // A column of the null type, or a dictionary without values.
            _ => self.map(|_| Cell::Empty.into()),
        }
    }

    fn map(mut self, value: impl Fn(usize) -> Stored<'a>) -> Result<()> {
        for row in &self.rows {
            (self.take)(row.map_or(Cell::Empty.into(), &value))?;
        }
        Ok(())
    }

    fn texts(mut self, text: impl Fn(usize) -> String) -> Result<()> {
        for row in &self.rows {
            let text = row.map(&text).unwrap_or_default();
            (self.take)(Cell::from_text(&text).into())?;
        }
        Ok(())
    }

    fn primitives<T: ArrowPrimitiveType>(self, value: impl Fn(T::Native) -> Stored<'a>) -> Result<()> {
        let values = self.array.as_primitive::<T>().values();
        self.map(|row| value(values[row]))
    }

    fn integers<T: ArrowPrimitiveType<Native: Into<i128>>>(self) -> Result<()> {
        self.primitives::<T>(|integer| Cell::Integer(integer.into()).into())
    }

    fn decimals<T: ArrowPrimitiveType<Native: Into<i128>>>(self, scale: i8) -> Result<()> {
        self.primitives::<T>(|units| Stored::Decimal { units: units.into(), scale })
    }

    /// Reads durations as seconds, whatever unit their file counts in.
    fn seconds<T: ArrowPrimitiveType<Native = i64>>(self, scale: i8) -> Result<()> {
        self.primitives::<T>(|units| Cell::Number(widen::decimal(units.into(), scale)).into())
    }

    fn times<T: ArrowPrimitiveType<Native: Into<i64>>>(self) -> Result<()> {
        let values = self.array.as_primitive::<T>().values();
        self.texts(|row| as_time::<T>(values[row].into()).map(|time| time.to_string()).unwrap_or_default())
    }

    /// Reads dates and timestamps. A moment past the calendar's range, such as PostgreSQL's `infinity`, is
    /// empty. One in a zone that is not known is given in UTC.
    fn dates<T: ArrowPrimitiveType<Native: Into<i64>>>(self, zone: Option<&str>) -> Result<()> {
        let fixed = zone.and_then(|zone| zone.parse::<FixedOffset>().ok());
        let named = zone.map(|zone| zone.parse().unwrap_or(chrono_tz::UTC));
        let date = |count: T::Native| {
            let moment = as_datetime::<T>(count.into())?;
            let offset = fixed.or_else(|| Some(named?.offset_from_utc_datetime(&moment).fix()));
            let local = offset.map_or(Some(moment), |offset| moment.checked_add_offset(offset))?;
            let time = (T::DATA_TYPE != DataType::Date32).then(|| local.time());
            Some(Date { day: local.date(), time, offset })
        };
        self.primitives::<T>(|count| date(count).map_or(Cell::Empty, Cell::Date).into())
    }
}

fn uuid(bytes: &[u8]) -> String {
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&bytes[group])).join("-")
}
