//! Dynamic templates, which map a new field by its name and by the kind of its first value.

use fancy_regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::definition::FieldDefinition;
use super::parameters::Parameters;
use super::{Definitions, FieldType, NumberType, Resolution};
use crate::error::{ErrorKind, Result};
use crate::wildcard;

/// The kinds of value that a template tells apart, each with the type that it gets by default.
const KINDS: [(&str, &str); 7] = [
    ("string", "text"),
    ("long", "long"),
    ("double", "float"),
    ("boolean", "boolean"),
    ("date", "date"),
    ("object", "object"),
    ("binary", "binary"),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct DynamicTemplate {
    /// As it was given, in JSON.
    shown: String,
    names: Condition,
    paths: Condition,
    kinds: Condition,
    uses_regex: bool,
    /// JSON, with placeholders.
    mapping: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Condition {
    wanted: Vec<String>,
    unwanted: Vec<String>,
}

impl Condition {
    fn read(parameters: &mut Parameters, wanted: &str, unwanted: &str) -> Result<Condition> {
        Ok(Condition {
            wanted: parameters.strings(wanted)?.unwrap_or_default(),
            unwanted: parameters.strings(unwanted)?.unwrap_or_default(),
        })
    }

    fn holds(&self, fits: impl Fn(&String) -> bool) -> bool {
        (self.wanted.is_empty() || self.wanted.iter().any(&fits)) && !self.unwanted.iter().any(fits)
    }

    fn patterns(&self) -> impl Iterator<Item = &String> {
        self.wanted.iter().chain(&self.unwanted)
    }
}

impl DynamicTemplate {
    /// Takes an object whose only key is the template's name.
    pub fn from_json(json: Value) -> Result<DynamicTemplate> {
        let only = json.as_object().filter(|members| members.len() == 1);
        let (name, body) = only.and_then(|members| members.iter().next()).ok_or_else(|| {
            ErrorKind::MapperParsing.because("A dynamic template must be defined with a name")
        })?;
        let mut parameters = Parameters::new(format!("dynamic template [{name}]"), body.clone())?;
        let mapping = parameters.take::<Map<String, Value>>("mapping")?;
        let template = DynamicTemplate {
            shown: json.to_string(),
            names: Condition::read(&mut parameters, "match", "unmatch")?,
            paths: Condition::read(&mut parameters, "path_match", "path_unmatch")?,
            kinds: Condition::read(&mut parameters, "match_mapping_type", "unmatch_mapping_type")?,
            uses_regex: match parameters.text("match_pattern")?.as_deref() {
                None | Some("simple") => false,
                Some("regex") => true,
                Some(other) => return Err(parameters.unsupported("match_pattern", other)),
            },
            mapping: mapping.map(|mapping| Value::from(mapping).to_string()).unwrap_or_default(),
        };
        let problem = template.problem().map(|problem| parameters.invalid(&problem));
        parameters.finish()?;
        problem.map_or(Ok(template), Err)
    }

    pub fn to_json(&self) -> Value {
        serde_json::from_str(&self.shown).unwrap_or_default()
    }

    /// `guess` is what the field would be without a template, or `None` for an object.
    pub fn applies(&self, path: &str, guess: Option<&FieldDefinition>) -> bool {
        let fits = |pattern: &str, text: &str| match self.uses_regex {
            true => whole(pattern).is_some_and(|regex| regex.is_match(text).unwrap_or(false)),
            false => wildcard::matches(pattern, text),
        };
        let conditions = [&self.names.wanted, &self.paths.wanted, &self.kinds.wanted];
        let has_condition =
            conditions.iter().any(|it| !it.is_empty()) || !self.kinds.unwanted.is_empty();
        has_condition
            && self.takes(kind_of(guess))
            && self.names.holds(|pattern| fits(pattern, own_name(path)))
            && self.paths.holds(|pattern| fits(pattern, path))
    }

    /// The property at `path`, and all that the template puts inside it.
    pub fn instantiate(&self, path: &str, guess: Option<&FieldDefinition>) -> Result<Definitions> {
        let mut mapping = self.filled(own_name(path), kind_of(guess));
        if let Some(FieldType::Date(format, _)) = guess.map(|guess| &guess.field_type)
            && !format.is_default_for(Resolution::Millis)
            && matches!(mapping["type"].as_str(), Some("date" | "date_nanos"))
            && mapping.get("format").is_none()
        {
            mapping["format"] = json!(format);
        }
        let mut definitions = Definitions::default();
        definitions.read_property(path, mapping).map(|()| definitions)
    }

    fn takes(&self, kind: &str) -> bool {
        self.kinds.holds(|wanted| wanted == "*" || wanted == kind)
    }

    fn filled(&self, name: &str, kind: &str) -> Value {
        let (_, usual_type) = KINDS.iter().find(|(known, _)| *known == kind).expect("it is a kind");
        let quoted = json!(name).to_string();
        let mapping = (self.mapping.replace("{dynamic_type}", usual_type))
            .replace("{dynamicType}", usual_type)
            .replace("{name}", &quoted[1..quoted.len() - 1]);
        let mut mapping: Map<String, Value> = serde_json::from_str(&mapping).unwrap_or_default();
        mapping.entry("type").or_insert(json!(usual_type));
        mapping.into()
    }

    fn problem(&self) -> Option<String> {
        if self.mapping.is_empty() {
            return Some("it has no [mapping]".to_owned());
        }
        let is_known =
            |kind: &&String| *kind == "*" || KINDS.iter().any(|(known, _)| known == *kind);
        if let Some(kind) = self.kinds.patterns().find(|kind| !is_known(kind)) {
            return Some(format!("No field type matched on [{kind}]"));
        }
        let mut patterns = self.names.patterns().chain(self.paths.patterns());
        if let Some(pattern) = patterns.find(|pattern| self.uses_regex && whole(pattern).is_none())
        {
            return Some(format!("[{pattern}] is not a regular expression"));
        }
        // The mapping has to suit one of the kinds that it may be applied to.
        let attempts = KINDS.iter().filter(|(kind, _)| self.takes(kind)).map(|(kind, _)| {
            Definitions::default().read_property("*", self.filled("name", kind)).err()
        });
        let failures: Option<Vec<_>> = attempts.collect();
        Some(failures?.first()?.to_string())
    }
}

fn kind_of(guess: Option<&FieldDefinition>) -> &'static str {
    match guess.map(|guess| &guess.field_type) {
        None => "object",
        Some(FieldType::Number(NumberType::Long)) => "long",
        Some(FieldType::Number(_)) => "double",
        Some(FieldType::Boolean) => "boolean",
        Some(FieldType::Date(..)) => "date",
        Some(_) => "string",
    }
}

fn own_name(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(_, name)| name)
}

fn whole(pattern: &str) -> Option<Regex> {
    Regex::new(&format!("^(?:{pattern})$")).ok()
}
