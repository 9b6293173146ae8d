//! CSV with a header. A first pass finds the type that fits all of a column, since the first value
//! that a node sees decides the field's mapping.

use std::collections::BTreeSet;

use csv::{ByteRecord, ReaderBuilder, StringRecord};
use serde_json::{Number, Value};

use super::{Loader, Result, Text};

#[derive(clap::Args)]
pub struct Options {
    /// Between the cells of CSV [default: ,]
    #[arg(long, value_name = "CHARACTER", value_parser = parse_delimiter)]
    delimiter: Option<u8>,

    /// What stands for no value in CSV, besides an empty cell
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true,
        allow_hyphen_values = true
    )]
    missing: String,
}

fn parse_delimiter(text: &str) -> std::result::Result<u8, &'static str> {
    match text.as_bytes() {
        [byte] => Ok(*byte),
        b"\\t" => Ok(b'\t'),
        _ => Err("write one ASCII character, or \\t"),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Empty,
    Boolean,
    Integer,
    Decimal,
    Text,
}

/// What makes a number in JSON a decimal.
const FRACTION: [char; 3] = ['.', 'e', 'E'];

impl Kind {
    /// What only looks like a number, as `007` does, or is too long for a `long`, is text.
    fn of(cell: &str) -> Kind {
        match cell.parse::<Number>() {
            Ok(number) if number.is_i64() => Kind::Integer,
            Ok(_) if cell.contains(FRACTION) || cell == "-0" => Kind::Decimal,
            _ if ["true", "false"].iter().any(|word| cell.eq_ignore_ascii_case(word)) => {
                Kind::Boolean
            }
            _ => Kind::Text,
        }
    }

    fn and(self, other: Kind) -> Kind {
        match (self, other) {
            (Kind::Empty, _) => other,
            (Kind::Integer, Kind::Decimal) | (Kind::Decimal, Kind::Integer) => Kind::Decimal,
            _ if self == other => self,
            _ => Kind::Text,
        }
    }

    /// A number keeps its digits.
    fn json(self, cell: &str) -> String {
        match self {
            Kind::Empty | Kind::Text => Value::from(cell).to_string(),
            Kind::Decimal if !cell.contains(FRACTION) => format!("{}.0", cell.trim()),
            Kind::Boolean | Kind::Integer | Kind::Decimal => cell.trim().to_lowercase(),
        }
    }
}

struct Column {
    name: String,
    kind: Kind,
    has_numbers: bool,
    /// The line of the first cell that is neither a number nor a boolean.
    first_text: Option<usize>,
}

impl Column {
    fn new(name: &str) -> Column {
        Column {
            name: name.trim().to_owned(),
            kind: Kind::Empty,
            has_numbers: false,
            first_text: None,
        }
    }

    fn take_in(&mut self, line: usize, cell: &str) {
        let kind = Kind::of(cell.trim());
        self.kind = self.kind.and(kind);
        self.has_numbers |= matches!(kind, Kind::Integer | Kind::Decimal);
        self.first_text = self.first_text.or((kind == Kind::Text).then_some(line));
    }
}

pub struct Table<'a> {
    delimiter: u8,
    missing: &'a str,
    columns: Vec<Column>,
}

impl<'a> Table<'a> {
    pub fn survey(text: Text, options: &'a Options, is_tsv: bool) -> Result<Table<'a>> {
        let delimiter = options.delimiter.unwrap_or(if is_tsv { b'\t' } else { b',' });
        let mut table = Table { delimiter, missing: &options.missing, columns: Vec::new() };
        let mut rows = rows(text, delimiter);
        let Some((line, header)) = rows.next().transpose()? else { return Ok(table) };
        let flawed = |why: String| format!("line {line} must be the header, but {why}");
        table.columns = cells(header).map_err(flawed)?.iter().map(Column::new).collect();
        let (mut all, mut wider) = (0, 0);
        for row in rows {
            let (line, row) = row?;
            (all, wider) = (all + 1, wider + usize::from(row.len() > table.columns.len()));
            let Ok(row) = table.fitted(row) else { continue };
            for (column, cell) in table.columns.iter_mut().zip(&row) {
                if has_value(cell, table.missing) {
                    column.take_in(line, cell);
                }
            }
        }
        table.check_names(options.delimiter.is_some()).map_err(flawed)?;
        if wider > all / 2 {
            return Err(flawed("most rows have more cells".to_owned()).into());
        }
        Ok(table)
    }

    fn check_names(&self, is_delimiter_given: bool) -> std::result::Result<(), String> {
        if let [Column { name, .. }] = &self.columns[..]
            && let Some(other) =
                name.chars().find(|it| ";\t|,".contains(*it) && !is_delimiter_given)
        {
            return Err(format!(
                "it has one column, with {other:?} in its name: say --delimiter {other:?}"
            ));
        }
        let mut names = BTreeSet::new();
        for (number, Column { name, kind, .. }) in (1..).zip(&self.columns) {
            match name.is_empty() {
                true if *kind != Kind::Empty => return Err(format!("column {number} has no name")),
                false if !names.insert(name) => return Err(format!("it has [{name}] twice")),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn read(&self, text: Text, loader: &mut Loader) -> Result<()> {
        for column in &self.columns {
            if let Column { name, has_numbers: true, first_text: Some(line), .. } = column {
                loader.tell(&format!("[{name}] has numbers, but is loaded as text because of line {line}; see --missing"));
            }
        }
        for row in rows(text, self.delimiter).skip(1) {
            let (line, row) = row?;
            match self.fitted(row) {
                Ok(row) => loader.add_document(line, self.document(&row).as_bytes())?,
                Err(why) => loader.reject(line, &why),
            }
        }
        Ok(())
    }

    fn fitted(&self, row: ByteRecord) -> std::result::Result<StringRecord, String> {
        if row.len() != self.columns.len() {
            return Err(format!(
                "it has {} cells, and the header {}",
                row.len(),
                self.columns.len()
            ));
        }
        cells(row)
    }

    fn document(&self, row: &StringRecord) -> String {
        let filled = self.columns.iter().zip(row).filter(|(_, cell)| has_value(cell, self.missing));
        let members = filled.map(|(Column { name, kind, .. }, cell)| {
            format!("{}:{}", Value::from(&**name), kind.json(cell))
        });
        format!("{{{}}}", Vec::from_iter(members).join(","))
    }
}

fn has_value(cell: &str, missing: &str) -> bool {
    !["", missing].contains(&cell.trim())
}

fn cells(row: ByteRecord) -> std::result::Result<StringRecord, String> {
    StringRecord::from_byte_record(row)
        .map_err(|_| "it is not UTF-8: save the file in that encoding".to_owned())
}

/// Those that aren't blank, each with its line.
fn rows(text: Text, delimiter: u8) -> impl Iterator<Item = Result<(usize, ByteRecord)>> {
    let place = text.place.clone();
    let reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text);
    let rows = reader.into_byte_records().map(move |row| -> Result<_> {
        let row = row?;
        let line = place.end_document(row.as_slice());
        // Only a quote keeps the last line break from ending a row.
        match place.has_ended.get() {
            true => Err(format!("a quote is not closed, in the row on line {}", line + 1).into()),
            false => Ok((line, row)),
        }
    });
    rows.filter(|row| !row.as_ref().is_ok_and(|(_, row)| row.as_slice().trim_ascii().is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_has_the_type_that_fits_all_its_cells() {
        for (cells, kind) in [
            ("1 -20 0", Kind::Integer),
            ("1 2.5 1e3", Kind::Decimal),
            ("TRUE false", Kind::Boolean),
            ("1 true", Kind::Text),
            ("10115 01067", Kind::Text),
            ("+4930", Kind::Text),
            ("NaN", Kind::Text),
            ("89014103211118510720", Kind::Text),
        ] {
            assert_eq!(
                cells.split(' ').map(Kind::of).fold(Kind::Empty, Kind::and),
                kind,
                "{cells}"
            );
        }
    }
}
