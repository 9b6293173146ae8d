//! Reads the mapping that a user sends. Every parameter is either taken or refused by name.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::date::DateFormat;
use super::definition::{
    Dynamic, FieldDefinition, ObjectDefinition, Property, RootDefinition, check_name,
    is_metadata_field, name_parts,
};
use super::merge::{MAX_DEPTH, check_depth};
use super::scalar::{Scalar, preview};
use super::{Definitions, FieldType, NumberType};
use crate::analysis::{Analyzer, POSITION_GAP};
use crate::error::{Error, ErrorKind, Result};

/// Additions and changes to a mapping.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct MappingUpdate {
    pub(super) definitions: Definitions,
    /// Guessed from a document, so it yields to whatever is mapped by the time it is merged.
    pub(super) is_dynamic: bool,
}

impl MappingUpdate {
    /// The body of a put-mapping request, or the `mappings` of a new index.
    pub fn from_json(json: Value) -> Result<MappingUpdate> {
        let mut parameters = Parameters::new("the mapping".to_owned(), json)?;
        if parameters.remaining.contains_key("_doc") {
            return Err(Error::illegal_argument(
                "Types cannot be provided in a mapping: move what is under [_doc] one level up",
            ));
        }
        let mut definitions =
            Definitions { root: read_root(&mut parameters)?, ..Definitions::default() };
        definitions.read_properties("", &mut parameters)?;
        parameters.finish()?;
        Ok(MappingUpdate { definitions, is_dynamic: false })
    }
}

impl Definitions {
    /// `prefix` is the name of the object that has the properties, and a dot.
    fn read_properties(&mut self, prefix: &str, object: &mut Parameters) -> Result<()> {
        for (key, json) in object.take::<Map<_, _>>("properties")?.unwrap_or_default() {
            let mut name = prefix.to_owned();
            for (place, part) in name_parts(&key).enumerate() {
                if place > 0 {
                    self.read_object(&name, ObjectDefinition::default())?;
                    name.push('.');
                }
                name.push_str(part);
                check_mapped_name(&name)?;
            }
            self.read_property(&name, json)?;
        }
        Ok(())
    }

    fn read_object(&mut self, name: &str, object: ObjectDefinition) -> Result<()> {
        check_depth(name, MAX_DEPTH)?;
        self.merge_property(name, Property::Object(object))
    }

    fn read_property(&mut self, name: &str, json: Value) -> Result<()> {
        let mut parameters = Parameters::new(format!("field [{name}]"), json)?;
        let type_name = parameters.take::<String>("type")?;
        let Some(type_name) = type_name.filter(|type_name| type_name != "object") else {
            self.read_object(name, read_object(&mut parameters)?)?;
            self.read_properties(&format!("{name}."), &mut parameters)?;
            return parameters.finish();
        };
        let multi_fields = parameters.take::<Map<_, _>>("fields")?.unwrap_or_default();
        let copy_to = parameters.strings("copy_to")?.unwrap_or_default();
        let field = FieldDefinition { copy_to, ..read_field(&type_name, parameters)? };
        self.merge_property(name, Property::Field(field))?;
        for (key, json) in multi_fields {
            let name = format!("{name}.{key}");
            check_mapped_name(&name)?;
            let mut parameters = Parameters::new(format!("multi-field [{name}]"), json)?;
            if key.contains('.') {
                return Err(parameters.invalid("its own name cannot contain a dot"));
            }
            let type_name = parameters.take::<String>("type")?;
            let type_name = type_name.ok_or_else(|| parameters.invalid("it has no [type]"))?;
            self.merge_property(&name, Property::MultiField(read_field(&type_name, parameters)?))?;
        }
        Ok(())
    }
}

fn check_mapped_name(name: &str) -> Result<()> {
    if is_metadata_field(name) {
        let reason = format!("Field [{name}] is a metadata field and cannot be mapped");
        return Err(ErrorKind::MapperParsing.because(reason));
    }
    check_name(name).map_err(|error| {
        let reason = format!("Failed to parse mapping: {error}");
        ErrorKind::MapperParsing.because(reason).caused_by(error)
    })
}

fn read_root(parameters: &mut Parameters) -> Result<RootDefinition> {
    parameters.accept_only("dynamic_templates", json!([]))?;
    let date_formats = parameters.strings("dynamic_date_formats")?;
    let meta = parameters.take::<Map<String, Value>>("_meta")?;
    Ok(RootDefinition {
        object: read_object(parameters)?,
        date_detection: parameters.flag("date_detection")?,
        numeric_detection: parameters.flag("numeric_detection")?,
        dynamic_date_formats: date_formats
            .map(|formats| formats.iter().map(|format| DateFormat::new(format)).collect())
            .transpose()?,
        routing_required: read_metadata_flag(parameters, "_routing", "required")?,
        source_enabled: read_metadata_flag(parameters, "_source", "enabled")?,
        meta: meta.map(|meta| Value::Object(meta).to_string()),
    })
}

/// The one parameter that a metadata field takes.
fn read_metadata_flag(root: &mut Parameters, field: &str, key: &str) -> Result<Option<bool>> {
    let Some(json) = root.take(field)? else { return Ok(None) };
    let mut parameters = Parameters::new(format!("[{field}]"), json)?;
    let flag = parameters.flag(key)?;
    parameters.finish()?;
    Ok(flag)
}

fn read_object(parameters: &mut Parameters) -> Result<ObjectDefinition> {
    parameters.accept_only("subobjects", json!(true))?;
    let dynamic = match parameters.text("dynamic")?.map(|text| text.to_lowercase()).as_deref() {
        None => None,
        Some("true") => Some(Dynamic::True),
        Some("false") => Some(Dynamic::False),
        Some("strict") => Some(Dynamic::Strict),
        Some(other) => return Err(parameters.unsupported("dynamic", other)),
    };
    Ok(ObjectDefinition { dynamic, enabled: parameters.flag("enabled")? })
}

fn read_field(type_name: &str, mut parameters: Parameters) -> Result<FieldDefinition> {
    let mut field = FieldDefinition::new(read_type(type_name, &mut parameters)?);
    field.index = parameters.flag("index")?.unwrap_or(true);
    field.store = parameters.flag("store")?.unwrap_or(false);
    field.meta = read_meta(&mut parameters)?;
    match field.field_type {
        FieldType::Text => {
            field.analyzer = read_analyzer(&mut parameters, "analyzer")?;
            read_analyzer(&mut parameters, "search_analyzer")?;
            parameters.accept_only("fielddata", json!(false))?;
            parameters.accept_only("index_options", json!("positions"))?;
            parameters.accept_only("norms", json!(true))?;
            parameters.accept_only("position_increment_gap", json!(POSITION_GAP))?;
            parameters.accept_only("similarity", json!("BM25"))?;
            parameters.accept_only("term_vector", json!("no"))?;
        }
        FieldType::Keyword => {
            field.ignore_above = parameters.parse("ignore_above", "a whole number from 0 up")?;
            parameters.accept_only("index_options", json!("docs"))?;
            parameters.accept_only("norms", json!(false))?;
            parameters.accept_only("similarity", json!("BM25"))?;
            // It only moves work from searches to refreshes.
            parameters.flag("eager_global_ordinals")?;
        }
        FieldType::Number(_) => field.coerce = parameters.flag("coerce")?,
        FieldType::Date(_) => field.print_format = parameters.date_format("print_format")?,
        FieldType::Boolean | FieldType::Ip => {}
    }
    if !matches!(field.field_type, FieldType::Text | FieldType::Keyword) {
        field.ignore_malformed = parameters.flag("ignore_malformed")?;
    }
    if field.field_type != FieldType::Text {
        field.doc_values = parameters.flag("doc_values")?.unwrap_or(true);
        field.null_value = parameters.scalar("null_value")?;
    }
    if let Some(Err(why)) = field.null_value.as_ref().map(|value| field.convert(value, true)) {
        return Err(parameters.invalid(&format!("[null_value] does not fit its type: {why}")));
    }
    parameters.finish()?;
    Ok(field)
}

fn read_type(name: &str, parameters: &mut Parameters) -> Result<FieldType> {
    Ok(match name {
        "text" => FieldType::Text,
        "keyword" => FieldType::Keyword,
        "boolean" => FieldType::Boolean,
        "ip" => FieldType::Ip,
        "date" => FieldType::Date(parameters.date_format("format")?.unwrap_or_default()),
        "scaled_float" => match parameters.parse::<f64>("scaling_factor", "a number")? {
            Some(factor) if factor.is_normal() && factor > 0.0 => {
                FieldType::Number(NumberType::ScaledFloat { factor })
            }
            _ => return Err(parameters.invalid("it needs a [scaling_factor] above 0")),
        },
        _ => match NumberType::PLAIN.into_iter().find(|number| number.name() == name) {
            Some(number) => FieldType::Number(number),
            None => return Err(parameters.unsupported("type", name)),
        },
    })
}

fn read_analyzer(parameters: &mut Parameters, key: &str) -> Result<Option<Analyzer>> {
    match parameters.text(key)?.as_deref() {
        None | Some("default") => Ok(None),
        Some("standard") => Ok(Some(Analyzer::Standard)),
        Some(other) => Err(parameters.unsupported(key, other)),
    }
}

fn read_meta(parameters: &mut Parameters) -> Result<BTreeMap<String, String>> {
    let meta: BTreeMap<String, String> = parameters.take("meta")?.unwrap_or_default();
    let is_long =
        |(key, value): (&String, &String)| key.chars().count() > 20 || value.chars().count() > 50;
    if meta.len() > 5 || meta.iter().any(is_long) {
        return Err(parameters.invalid(
            "[meta] holds at most 5 entries, with keys of 20 and values of 50 characters",
        ));
    }
    Ok(meta)
}

/// One JSON object of a mapping, from which parameters are taken until none may be left.
struct Parameters {
    /// What they belong to, for errors.
    owner: String,
    remaining: Map<String, Value>,
}

impl Parameters {
    fn new(owner: String, json: Value) -> Result<Parameters> {
        match json {
            Value::Object(remaining) => Ok(Parameters { owner, remaining }),
            _ => Err(Parameters { owner, remaining: Map::new() }.invalid("it is not an object")),
        }
    }

    fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        let Some(value) = self.remaining.shift_remove(key) else { return Ok(None) };
        serde_json::from_value(value)
            .map_err(|error| self.invalid(&format!("[{key}]: {}", preview(&error.to_string()))))
    }

    fn scalar(&mut self, key: &str) -> Result<Option<Scalar<'static>>> {
        let Some(value) = self.take::<Value>(key)? else { return Ok(None) };
        match Scalar::from_json(&value) {
            Some(scalar) => Ok(Some(scalar.into_owned())),
            None => Err(self.invalid(&format!("[{key}] must be a single value"))),
        }
    }

    /// Numbers and booleans may come with or without quotes, so all are read as text.
    fn text(&mut self, key: &str) -> Result<Option<String>> {
        Ok(self.scalar(key)?.map(|scalar| scalar.text.into_owned()))
    }

    fn parse<T: std::str::FromStr>(&mut self, key: &str, expected: &str) -> Result<Option<T>> {
        let parsed = self.text(key)?.map(|text| text.parse()).transpose();
        parsed.map_err(|_| self.invalid(&format!("[{key}] must be {expected}")))
    }

    fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        self.parse(key, "[true] or [false]")
    }

    fn date_format(&mut self, key: &str) -> Result<Option<DateFormat>> {
        self.text(key)?.map(|format| DateFormat::new(&format)).transpose()
    }

    /// A list of strings, or one string.
    fn strings(&mut self, key: &str) -> Result<Option<Vec<String>>> {
        if self.remaining.get(key).is_some_and(Value::is_string) {
            return Ok(self.take(key)?.map(|only| vec![only]));
        }
        self.take(key)
    }

    /// For a parameter of which only the default is implemented.
    fn accept_only(&mut self, key: &str, default: Value) -> Result<()> {
        let spelled = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        match self.take::<Value>(key)?.as_ref().map(spelled) {
            Some(given) if given != spelled(&default) => Err(self.unsupported(key, &given)),
            _ => Ok(()),
        }
    }

    fn finish(self) -> Result<()> {
        match self.remaining.keys().next() {
            Some(key) => Err(self.refusal(&format!("the parameter [{}]", preview(key)))),
            None => Ok(()),
        }
    }

    fn unsupported(&self, key: &str, value: &str) -> Error {
        self.refusal(&format!("[{key}] set to [{}]", preview(value)))
    }

    fn refusal(&self, what: &str) -> Error {
        let error = Error::unsupported(format_args!("{what} on {}", self.owner));
        ErrorKind::MapperParsing.because(error.reason())
    }

    fn invalid(&self, problem: &str) -> Error {
        ErrorKind::MapperParsing.because(format!("Failed to parse {}: {problem}", self.owner))
    }
}
