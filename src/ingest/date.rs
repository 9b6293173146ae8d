//! The `date` processor: reads a date in any of some formats, and writes it in one.

use jiff::tz::TimeZone;
use serde::Deserialize;

use super::Document;
use super::pipeline::Processor;
use super::template::Template;
use crate::error::{Error, Result};
use crate::mapping::{DateFormat, parse_time_zone};
use crate::script::Value;

const USUAL_OUTPUT: &str = "yyyy-MM-dd'T'HH:mm:ss.SSSXXX";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Date {
    field: String,
    target_field: Option<String>,
    formats: Vec<Input>,
    timezone: Option<Template>,
    locale: Option<String>,
    #[serde(default = "usual_output")]
    output_format: DateFormat,
}

fn usual_output() -> DateFormat {
    DateFormat::new(USUAL_OUTPUT).expect("it is a valid format")
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Input {
    format: DateFormat,
    /// As in syslog, whose dates are of the present year.
    lacks_year: bool,
}

impl TryFrom<String> for Input {
    type Error = Error;

    fn try_from(text: String) -> Result<Input> {
        let named = match text.as_str() {
            "ISO8601" => "date_optional_time||yyyy-MM-dd HH:mm:ss[.SSS][,SSS][XXX]",
            "UNIX" => "epoch_second",
            "UNIX_MS" => "epoch_millis",
            other => other,
        };
        let mut letters = named.split('\'').step_by(2);
        let lacks_year = named.contains("MM") && !letters.any(|it| it.contains(['y', 'u', 'Y']));
        let format = if lacks_year {
            DateFormat::new(&format!("yyyy {named}"))
        } else {
            DateFormat::new(named)
        };
        Ok(Input { format: format?, lacks_year })
    }
}

impl Processor for Date {
    fn check(&self) -> Result<()> {
        let is_english = |it: &&String| it.to_lowercase().starts_with("en") || *it == "ROOT";
        match self.locale.as_ref().filter(|locale| !is_english(locale)) {
            Some(locale) => Err(Error::unsupported(format!("the [locale] [{locale}]"))),
            None => Ok(()),
        }
    }

    fn run(&self, document: &mut Document) -> Result<()> {
        let text = match document.get(&self.field, false)?.into() {
            // Without the exponent that a script would give it.
            Value::Double(number) => number.to_string().into(),
            other => document.heap.display(&other)?,
        };
        let zone = match &self.timezone {
            Some(name) => parse_time_zone(&name.render(document)?)?,
            None => TimeZone::UTC,
        };
        let nanos = self.formats.iter().find_map(|Input { format, lacks_year }| {
            if !lacks_year {
                return format.read_nanos(&text, &zone).ok();
            }
            let year = &usual_output().print_in(document.now_millis, &zone)[..4];
            format.read_nanos(&format!("{year} {text}"), &zone).ok()
        });
        let nanos = nanos.ok_or_else(|| {
            Error::illegal_argument(format!("unable to parse date [{text:.200}]"))
        })?;
        let target = self.target_field.as_deref().unwrap_or("@timestamp");
        document.set_text(target, &self.output_format.print_nanos(nanos, &zone))
    }
}
