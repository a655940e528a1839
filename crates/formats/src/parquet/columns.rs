//! Writes one Parquet file from a function for each column.

use std::fs::File;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

const GROUP_ROWS: usize = 1 << 19;

/// A column's value in each row; `None` is NULL.
pub(super) enum Values<'a> {
    Integer(Box<dyn Fn(usize) -> Option<i64> + 'a>),
    Real(Box<dyn Fn(usize) -> Option<f64> + 'a>),
    Text(Box<dyn Fn(usize) -> Option<ByteArray> + 'a>),
}

pub(super) type Column<'a> = (&'static str, Values<'a>);

pub(super) fn integer<'a, N: TryInto<i64>>(name: &'static str, value: impl Fn(usize) -> Option<N> + 'a) -> Column<'a> {
    (name, Values::Integer(Box::new(move |row| value(row)?.try_into().ok())))
}

pub(super) fn text<'a>(name: &'static str, value: impl Fn(usize) -> Option<ByteArray> + 'a) -> Column<'a> {
    (name, Values::Text(Box::new(value)))
}

fn fill<T: DataType>(writer: &mut SerializedColumnWriter<'_>, cells: impl Iterator<Item = Option<T::T>>) -> Result<()> {
    let (mut values, mut present) = (Vec::new(), Vec::new());
    for cell in cells {
        present.push(i16::from(cell.is_some()));
        values.extend(cell);
    }
    writer.typed::<T>().write_batch(&values, Some(&present), None).map(drop)
}

pub(super) fn write(file: &File, columns: &[Column<'_>], mut rows: impl Iterator<Item = usize>) -> Result<()> {
    let field = |(name, values): &Column<'_>| {
        let (physical, logical) = match values {
            Values::Integer(_) => (Physical::INT64, None),
            Values::Real(_) => (Physical::DOUBLE, None),
            Values::Text(_) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let field = Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
        field.with_logical_type(logical).build().map(Arc::new)
    };
    let schema =
        Type::group_type_builder("schema").with_fields(columns.iter().map(field).collect::<Result<_>>()?).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(file, schema.into(), properties.into())?;
    while let Some(rows) = Some(rows.by_ref().take(GROUP_ROWS).collect::<Vec<_>>()).filter(|rows| !rows.is_empty()) {
        let mut group = writer.next_row_group()?;
        for (_, values) in columns {
            let Some(mut column) = group.next_column()? else { break };
            match values {
                Values::Integer(value) => fill::<Int64Type>(&mut column, rows.iter().map(|&row| value(row))),
                Values::Real(value) => fill::<DoubleType>(&mut column, rows.iter().map(|&row| value(row))),
                Values::Text(value) => fill::<ByteArrayType>(&mut column, rows.iter().map(|&row| value(row))),
            }?;
            column.close()?;
        }
        group.close()?;
    }
    writer.close().map(drop)
}
