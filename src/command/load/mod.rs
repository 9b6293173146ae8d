//! `keelson load`: an ordinary client of the bulk API.
//!
//! The reader of a format hands each document to a [`Loader`], with the line on which it begins.
//! A document that is bad by itself is rejected, and the load goes on. It stops only where the rest
//! of the file can't be understood, or the node can't be reached.

#![expect(clippy::disallowed_methods, clippy::disallowed_types, reason = "no node runs this")]

mod connection;
mod json;
mod loader;
mod table;
mod text;

use std::fs::File;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use self::loader::Loader;
use self::text::Text;
use super::Result;

#[derive(clap::Args)]
pub struct Arguments {
    /// NDJSON, a bulk file, a JSON array or CSV, which may be gzipped
    file: PathBuf,

    /// Where the documents go, unless a bulk file says otherwise
    #[arg(long, value_name = "NAME")]
    index: String,

    #[command(flatten)]
    node: connection::Options,

    /// [default: what the file's name or its first line suggests]
    #[arg(long)]
    format: Option<Format>,

    /// Take each document's id from this field, so that a second load adds no duplicates
    #[arg(long, value_name = "FIELD")]
    id_field: Option<String>,

    #[command(flatten)]
    csv: table::Options,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Ndjson,
    Bulk,
    Json,
    Csv,
    Tsv,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let path = arguments.file.display();
    let unreadable = |error| format!("cannot read [{path}]: {error}");
    let file = File::open(&arguments.file).map_err(unreadable)?;
    let style = ProgressStyle::with_template("{bar:30} {bytes}/{total_bytes} {eta} {wide_msg}")?;
    let bar = ProgressBar::new(file.metadata()?.len()).with_style(style);
    let text = Text::open(&file, &bar).map_err(unreadable)?;

    let mut loader = Loader::new(arguments, bar.clone())?;
    let read = match arguments.format.unwrap_or_else(|| arguments.guess_format(text.start())) {
        Format::Bulk if arguments.id_field.is_some() => {
            Err("a bulk file has its own ids: leave out --id-field".into())
        }
        Format::Bulk => json::read_bulk(text, &mut loader),
        Format::Ndjson => json::read_lines(text, &mut loader),
        Format::Json => json::read_array(text, &mut loader),
        format @ (Format::Csv | Format::Tsv) => {
            let table = table::Table::survey(text, &arguments.csv, format == Format::Tsv)?;
            let again = Text::reopen(&file, &bar).map_err(|error| {
                format!("CSV is read twice, so it must be a plain file: {error}")
            })?;
            table.read(again, &mut loader)
        }
    };
    loader.finish(read)
}

impl Arguments {
    fn guess_format(&self, start: &[u8]) -> Format {
        let name = self.file.to_string_lossy().to_lowercase();
        let first_line =
            start.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
        match (name.trim_end_matches(".gz").rsplit('.').next(), first_line.first()) {
            (Some("csv"), _) => Format::Csv,
            (Some("tsv"), _) => Format::Tsv,
            (_, Some(b'[')) => Format::Json,
            _ if json::bulk_verb(first_line).is_some() => Format::Bulk,
            (Some("json" | "jsonl" | "ndjson"), _) | (_, Some(b'{') | None) => Format::Ndjson,
            _ => Format::Csv,
        }
    }

    /// The bulk action for a document, or why it has none.
    fn action_for(&self, document: &[u8]) -> std::result::Result<String, String> {
        // Which a data stream takes too.
        let Some(field) = &self.id_field else { return Ok(r#"{"create":{}}"#.to_owned()) };
        let fields: Value =
            serde_json::from_slice(document).map_err(|error| format!("it is not JSON: {error}"))?;
        match &fields[field] {
            Value::String(id) => Ok(json!({"index": {"_id": id}}).to_string()),
            // Any other number may have lost digits.
            Value::Number(id) if !id.is_f64() => {
                Ok(json!({"index": {"_id": id.to_string()}}).to_string())
            }
            _ => Err(format!("it has no text or whole number in [{field}] to be its id")),
        }
    }
}
