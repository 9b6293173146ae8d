//! Reads the mapping that a user sends: its root, its objects, and where its fields are.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Definitions;
use super::checks::{MAX_DEPTH, check_depth};
use super::date::DateFormat;
use super::definition::{
    Dynamic, FieldDefinition, Nesting, ObjectDefinition, Property, RootDefinition, check_name,
    is_metadata_field, name_parts,
};
use super::field_update::read_field;
use super::parameters::Parameters;
use super::template::DynamicTemplate;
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
        let is_type = |(key, value): &(&String, &Value)| {
            *key == "_doc"
                || (!key.starts_with('_')
                    && *key != "properties"
                    && value["properties"].is_object())
        };
        if let Some((name, _)) = json.as_object().into_iter().flatten().find(is_type) {
            return Err(Error::illegal_argument(format!(
                "Types cannot be provided in a mapping: move what is under [{name}] one level up"
            )));
        }
        let mut parameters = Parameters::new("the mapping".to_owned(), json)?;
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
                    if !matches!(self.properties.get(&name), Some(Property::Object(_))) {
                        self.read_object(&name, ObjectDefinition::default())?;
                    }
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

    pub(super) fn read_property(&mut self, name: &str, json: Value) -> Result<()> {
        let mut parameters = Parameters::new(format!("field [{name}]"), json)?;
        match parameters.take::<String>("type")?.as_deref().unwrap_or("object") {
            kind @ ("object" | "nested") => {
                let nesting =
                    (kind == "nested").then(|| read_nesting(&mut parameters)).transpose()?;
                self.read_object(
                    name,
                    ObjectDefinition { nesting, ..read_object(&mut parameters)? },
                )?;
                self.read_properties(&format!("{name}."), &mut parameters)?;
            }
            "alias" => {
                let path = parameters.take("path")?;
                let path = path.ok_or_else(|| parameters.invalid("an alias needs a [path]"))?;
                self.merge_property(name, Property::Alias(path))?;
            }
            type_name => return self.read_with_multi_fields(name, type_name, parameters),
        }
        parameters.finish()
    }

    fn read_with_multi_fields(
        &mut self,
        name: &str,
        type_name: &str,
        mut parameters: Parameters,
    ) -> Result<()> {
        let multi_fields = parameters.take::<Map<_, _>>("fields")?.unwrap_or_default();
        let copy_to = parameters.strings("copy_to")?.unwrap_or_default();
        let field = FieldDefinition { copy_to, ..read_field(type_name, parameters)? };
        self.merge_property(name, Property::Field(field.into()))?;
        for (key, json) in multi_fields {
            let name = format!("{name}.{key}");
            check_mapped_name(&name)?;
            let mut parameters = Parameters::new(format!("multi-field [{name}]"), json)?;
            if key.contains('.') {
                return Err(parameters.invalid("its own name cannot contain a dot"));
            }
            let type_name = parameters.take::<String>("type")?;
            let type_name = type_name.ok_or_else(|| parameters.invalid("it has no [type]"))?;
            let field = read_field(&type_name, parameters)?;
            self.merge_property(&name, Property::MultiField(field.into()))?;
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
    let date_formats = parameters.strings("dynamic_date_formats")?;
    let templates = parameters.take::<Vec<Value>>("dynamic_templates")?;
    let meta = parameters.take::<Map<String, Value>>("_meta")?;
    let mut root = RootDefinition {
        object: read_object(parameters)?,
        date_detection: parameters.flag("date_detection")?,
        numeric_detection: parameters.flag("numeric_detection")?,
        dynamic_date_formats: date_formats
            .map(|formats| formats.iter().map(|format| DateFormat::new(format)).collect())
            .transpose()?,
        dynamic_templates: templates
            .map(|templates| templates.into_iter().map(DynamicTemplate::from_json).collect())
            .transpose()?,
        meta: meta.map(|meta| Value::Object(meta).to_string()),
        ..RootDefinition::default()
    };
    if let Some(mut routing) = parameters.inner("_routing")? {
        root.routing_required = routing.flag("required")?;
        routing.finish()?;
    }
    if let Some(mut timestamp) = parameters.inner("_data_stream_timestamp")? {
        root.timestamp_required = timestamp.flag("enabled")?.unwrap_or(false);
        timestamp.finish()?;
    }
    if let Some(mut source) = parameters.inner("_source")? {
        root.source_enabled = source.flag("enabled")?;
        root.source_includes = source.strings("includes")?.unwrap_or_default();
        root.source_excludes = source.strings("excludes")?.unwrap_or_default();
        source.finish()?;
    }
    Ok(root)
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
    Ok(ObjectDefinition { dynamic, enabled: parameters.flag("enabled")?, nesting: None })
}

fn read_nesting(parameters: &mut Parameters) -> Result<Nesting> {
    Ok(Nesting {
        include_in_parent: parameters.flag("include_in_parent")?.unwrap_or(false),
        include_in_root: parameters.flag("include_in_root")?.unwrap_or(false),
    })
}
