//! What all `_cat` tables share: choosing and sorting columns, units, and text or JSON output.

use std::cmp::Ordering;
use std::time::Duration;

use serde_json::Value;

use crate::action::Action;
use crate::error::{Error, Result};
use crate::rest::{Call, Params, Reply};
use crate::settings::units;
use crate::wildcard;

const MAX_COLUMNS: usize = 256;
const TIME_UNITS: [(&str, u64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];

pub(super) struct Column<Row> {
    /// The name, and then its aliases, between commas.
    names: &'static str,
    description: &'static str,
    by_default: bool,
    cell: fn(&Row) -> Cell,
}

impl<Row> Column<Row> {
    pub const fn shown(
        names: &'static str,
        description: &'static str,
        cell: fn(&Row) -> Cell,
    ) -> Self {
        Column { names, description, by_default: true, cell }
    }

    /// Shown only when `h` asks for it.
    pub const fn extra(
        names: &'static str,
        description: &'static str,
        cell: fn(&Row) -> Cell,
    ) -> Self {
        Column { names, description, by_default: false, cell }
    }

    fn name(&self) -> &'static str {
        self.name_and_aliases().0
    }

    fn name_and_aliases(&self) -> (&'static str, &'static str) {
        self.names.split_once(',').unwrap_or((self.names, ""))
    }
}

/// A value before it is formatted, so that it sorts by magnitude.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cell {
    Empty,
    Text(String),
    Number(i64),
    Hundredths(u64),
    Bytes(u64),
    Time(Duration),
}

impl Cell {
    pub fn text(text: impl ToString) -> Cell {
        Cell::Text(text.to_string())
    }

    pub fn count(count: impl TryInto<i64>) -> Cell {
        count.try_into().map_or(Cell::Empty, Cell::Number)
    }

    pub fn or_dash(text: Option<impl ToString>) -> Cell {
        text.map_or(Cell::text("-"), Cell::text)
    }

    /// In brackets, with commas.
    pub fn list(items: &[String]) -> Cell {
        Cell::Text(format!("[{}]", items.join(", ")))
    }
}

impl From<Option<Cell>> for Cell {
    fn from(cell: Option<Cell>) -> Cell {
        cell.unwrap_or(Cell::Empty)
    }
}

/// A table as one request wants it.
pub(super) struct Table<Row: 'static> {
    all_columns: &'static [Column<Row>],
    /// Each under the name by which it was asked for.
    columns: Vec<(String, &'static Column<Row>)>,
    /// Each with whether it descends.
    sort: Vec<(&'static Column<Row>, bool)>,
    wants_help: bool,
    with_header: bool,
    as_json: bool,
    byte_unit: Option<u64>,
    time_unit: Option<Duration>,
}

impl<Row> Table<Row> {
    pub fn take(call: &mut Call, columns: &'static [Column<Row>]) -> Result<Self> {
        let prefers_json = call.prefers_json();
        Table::new(&mut call.params, prefers_json, columns)
    }

    fn new(
        params: &mut Params,
        prefers_json: bool,
        columns: &'static [Column<Row>],
    ) -> Result<Self> {
        let mut table = Table {
            all_columns: columns,
            columns: Vec::new(),
            sort: Vec::new(),
            wants_help: params.flag("help")?.unwrap_or(false),
            with_header: params.flag("v")?.unwrap_or(false),
            as_json: params.convert("format", is_json)?.unwrap_or(prefers_json),
            byte_unit: params.convert("bytes", |unit| parse_unit(unit, units::parse_bytes))?,
            time_unit: params.convert("time", |unit| parse_unit(unit, units::parse_duration))?,
        };
        match params.list("h").filter(|names| !names.is_empty()) {
            Some(names) => names.into_iter().try_for_each(|name| table.choose(name))?,
            None => table.choose_all(|column| column.by_default),
        }
        for key in params.list("s").unwrap_or_default() {
            let (name, descends) = match key.rsplit_once(':') {
                Some((name, "asc")) => (name, false),
                Some((name, "desc")) => (name, true),
                _ => (key.as_str(), false),
            };
            table.sort.push((table.find(name)?, descends));
        }
        Ok(table)
    }

    /// Follows each column with its twin that counts primaries alone, if it has one.
    pub fn add_primary_columns(&mut self) {
        for position in (0..self.columns.len()).rev() {
            let twin = format!("pri.{}", self.columns[position].1.name());
            if let Ok(column) = self.find(&twin)
                && self.columns.iter().all(|(_, chosen)| chosen.name() != twin)
            {
                self.columns.insert(position + 1, (twin, column));
            }
        }
    }

    /// Leaves out the columns that are shown under these names.
    pub fn omit(&mut self, names: &[&str]) {
        self.columns.retain(|(name, _)| !names.contains(&name.as_str()));
    }

    /// Runs `action` and shows the rows that are made of its response, unless help was asked for.
    pub async fn show<A: Action>(
        &self,
        call: &Call,
        action: A,
        rows: impl FnOnce(A::Response) -> Result<Vec<Row>>,
    ) -> Result<Reply> {
        if self.wants_help {
            return call.refuse_leftovers().map(|()| self.help());
        }
        Ok(self.reply(rows(call.run(action).await?)?))
    }

    fn help(&self) -> Reply {
        let lines = self.all_columns.iter().map(|column| {
            let (name, aliases) = column.name_and_aliases();
            [name, "|", aliases, "|", column.description].map(str::to_owned).to_vec()
        });
        Reply::text(align(&lines.collect::<Vec<_>>(), &[false; 5]))
    }

    fn reply(&self, mut rows: Vec<Row>) -> Reply {
        rows.sort_by(|left, right| self.compare(left, right));
        if self.as_json { Reply::json(&self.json(&rows)) } else { Reply::text(self.text(&rows)) }
    }

    fn choose(&mut self, name: String) -> Result<()> {
        if wildcard::is_pattern(&name) {
            self.choose_all(|column| {
                column.names.split(',').any(|known| wildcard::matches(&name, known))
            });
        } else {
            let column = self.find(&name)?;
            self.columns.push((name, column));
        }
        if self.columns.len() > MAX_COLUMNS {
            return Err(Error::illegal_argument(format!(
                "[h] asks for over {MAX_COLUMNS} columns"
            )));
        }
        Ok(())
    }

    fn choose_all(&mut self, wanted: impl Fn(&Column<Row>) -> bool) {
        let columns = self.all_columns.iter().filter(|column| wanted(column));
        self.columns.extend(columns.map(|column| (column.name().to_owned(), column)));
    }

    fn find(&self, name: &str) -> Result<&'static Column<Row>> {
        let mut columns = self.all_columns.iter();
        columns.find(|column| column.names.split(',').any(|known| known == name)).ok_or_else(|| {
            Error::unsupported(format!("the column [{name}]; ?help lists the others"))
        })
    }

    fn compare(&self, left: &Row, right: &Row) -> Ordering {
        let mut orders = self.sort.iter().map(|(column, descends)| {
            let order = (column.cell)(left).cmp(&(column.cell)(right));
            if *descends { order.reverse() } else { order }
        });
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    fn json(&self, rows: &[Row]) -> Value {
        let object = |row| -> Value {
            let columns = self.columns.iter();
            columns.map(|(name, column)| (name, self.format((column.cell)(row)))).collect()
        };
        rows.iter().map(object).collect()
    }

    fn text(&self, rows: &[Row]) -> String {
        let mut lines = Vec::new();
        if self.with_header {
            lines.push(self.columns.iter().map(|(name, _)| name.clone()).collect());
        }
        let mut is_numeric = vec![false; self.columns.len()];
        for row in rows {
            let cells =
                self.columns.iter().zip(&mut is_numeric).map(|((_, column), is_numeric)| {
                    let cell = (column.cell)(row);
                    *is_numeric |= !matches!(cell, Cell::Empty | Cell::Text(_));
                    // A name or a failure's text must not break the line, or steer the terminal.
                    self.format(cell).unwrap_or_default().replace(char::is_control, " ")
                });
            lines.push(cells.collect());
        }
        align(&lines, &is_numeric)
    }

    fn format(&self, cell: Cell) -> Option<String> {
        Some(match (cell, self.byte_unit, self.time_unit) {
            (Cell::Empty, ..) => return None,
            (Cell::Text(text), ..) => text,
            (Cell::Number(number), ..) => number.to_string(),
            (Cell::Hundredths(count), ..) => format!("{}.{:02}", count / 100, count % 100),
            (Cell::Bytes(bytes), Some(unit), _) => (bytes / unit).to_string(),
            (Cell::Bytes(bytes), None, _) => units::format_bytes(bytes),
            (Cell::Time(time), _, Some(unit)) => (time.as_nanos() / unit.as_nanos()).to_string(),
            (Cell::Time(time), _, None) => format_duration(time),
        })
    }
}

fn is_json(format: &str) -> Result<bool, &'static str> {
    match format {
        "json" | "application/json" => Ok(true),
        "text" | "txt" | "text/plain" => Ok(false),
        _ => Err("Keelson supports only [text] and [json]"),
    }
}

/// The size of one `unit`, such as `kb` or `ms`.
fn parse_unit<T>(unit: &str, parse: fn(&str) -> Result<T>) -> Result<T, &'static str> {
    let is_word = unit.bytes().all(|byte| byte.is_ascii_alphabetic());
    parse(&format!("1{unit}"))
        .ok()
        .filter(|_| is_word)
        .ok_or("it is not one of this parameter's units")
}

/// In its largest unit, cut to one decimal: `1.5m`.
pub(in crate::rest) fn format_duration(duration: Duration) -> String {
    let millis = duration.as_millis() as u64;
    let (name, size) = TIME_UNITS.into_iter().find(|(_, size)| millis >= *size).unwrap_or(("s", 1));
    match millis % size * 10 / size {
        0 => format!("{}{name}", millis / size),
        tenth => format!("{}.{tenth}{name}", millis / size),
    }
}

fn align(lines: &[Vec<String>], to_the_right: &[bool]) -> String {
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<usize> = (0..to_the_right.len()).filter_map(width).collect();
    let mut text = String::new();
    for line in lines {
        for (column, cell) in line.iter().enumerate() {
            let is_last = column + 1 == line.len();
            let padding = " ".repeat(widths[column] - cell.chars().count());
            match (to_the_right[column], is_last) {
                (true, _) => text.extend([padding.as_str(), cell]),
                (false, false) => text.extend([cell, padding.as_str()]),
                (false, true) => text.push_str(cell),
            }
            text.push(if is_last { '\n' } else { ' ' });
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    type Row = (&'static str, Option<u64>);

    const COLUMNS: &[Column<Row>] = &[
        Column::shown("name,n", "its name", |row| Cell::text(row.0)),
        Column::shown("size,s", "its size", |row| row.1.map(Cell::Bytes).into()),
        Column::extra("pri.size", "its age", |_| Cell::Time(Duration::from_secs(90))),
    ];

    fn table(query: &str) -> Result<Table<Row>> {
        Table::new(&mut Params::parse(query), false, COLUMNS)
    }

    fn sorted(table: &Table<Row>) -> Vec<Row> {
        let mut rows = vec![("é\nb", Some(900)), ("longer", Some(2560)), ("c", None)];
        rows.sort_by(|left, right| table.compare(left, right));
        rows
    }

    #[test]
    fn text_is_aligned_and_sizes_sort_by_magnitude() {
        let table = table("v&s=s:desc").unwrap();
        let expected = "name    size\nlonger 2.5kb\né b     900b\nc           \n";
        assert_eq!(table.text(&sorted(&table)), expected);
    }

    #[test]
    fn json_uses_the_names_and_units_that_were_asked_for() {
        let mut table = table("h=n*,s&s=name&bytes=k").unwrap();
        table.add_primary_columns();
        let expected = json!([
            {"name": "c", "s": null, "pri.size": "1.5m"},
            {"name": "longer", "s": "2", "pri.size": "1.5m"},
        ]);
        assert_eq!(table.json(&sorted(&table)[..2]), expected);
    }

    #[test]
    fn what_is_unknown_is_refused_by_name() {
        for (query, name) in [
            ("h=name,colour", "[colour]"),
            ("s=size:up", "[size:up]"),
            ("format=yaml", "[yaml]"),
            ("bytes=e-9b", "[bytes]"),
            ("time=", "[time]"),
        ] {
            let error = table(query).err().expect(query);
            assert!(error.status() == 400 && error.reason().contains(name), "{error}");
        }
    }
}
