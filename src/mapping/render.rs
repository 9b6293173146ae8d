//! Shows a mapping as `GET _mapping` does: nested, sorted by name, and without defaults.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::definition::{Dynamic, FieldDefinition, ObjectDefinition, TokenCount};
use super::template::DynamicTemplate;
use super::text::{DEFAULT, Recorded};
use super::{Entry, FieldType, FieldValue, Mapping, NumberType, parent_of};
use crate::json::without_nulls;

/// The entries of each object or field by their own names. The root's are under `None`.
type Children<'a> = BTreeMap<Option<&'a str>, BTreeMap<&'a str, (&'a str, Entry)>>;

impl Mapping {
    pub fn to_json(&self) -> Value {
        let mut children = Children::new();
        for (name, entry) in &self.entries {
            let own_name = name.rsplit_once('.').map_or(name.as_str(), |(_, own_name)| own_name);
            children.entry(parent_of(name)).or_default().insert(own_name, (name, *entry));
        }
        let root = &self.root;
        let meta = root.meta.as_ref().and_then(|meta| serde_json::from_str::<Value>(meta).ok());
        let source = without_nulls(json!({
            "enabled": only_if_false(self.source_enabled()),
            "includes": unless_empty(&root.source_includes),
            "excludes": unless_empty(&root.source_excludes),
        }));
        let templates = root.dynamic_templates.iter().flatten().map(DynamicTemplate::to_json);
        without_nulls(json!({
            "dynamic": dynamic(root.object),
            "enabled": only_if_false(root.object.is_enabled()),
            "_meta": meta,
            "_data_stream_timestamp": root.timestamp_required.then(|| json!({"enabled": true})),
            "_routing": self.routing_required().then(|| json!({"required": true})),
            "_source": (source != json!({})).then_some(source),
            "dynamic_date_formats": root.dynamic_date_formats,
            "dynamic_templates": unless_empty(&Vec::from_iter(templates)),
            "date_detection": root.date_detection,
            "numeric_detection": root.numeric_detection,
            "properties": self.children_json(None, &children),
        }))
    }

    /// One field or alias as `GET _mapping/field` shows it.
    pub fn field_json(&self, name: &str, with_defaults: bool) -> Option<Value> {
        let field = match *self.entries.get(name)? {
            Entry::Object(_) | Entry::Nested(..) => return None,
            Entry::Alias(id) => {
                return Some(json!({"type": "alias", "path": self.field_by_id(id).name}));
            }
            Entry::Field(id) | Entry::MultiField(id) => &self.field_by_id(id).definition,
        };
        let multi_fields = self.entries.iter().filter(|(other, _)| parent_of(other) == Some(name));
        let multi_fields: Map<_, _> = multi_fields
            .filter_map(|(other, _)| {
                Some((other[name.len() + 1..].to_owned(), self.field_json(other, false)?))
            })
            .collect();
        let mut json = field_json(field, (!multi_fields.is_empty()).then(|| multi_fields.into()));
        if with_defaults {
            (json["index"], json["doc_values"]) = (field.index.into(), field.doc_values.into());
            json["store"] = field.store.into();
            if field.field_type == FieldType::Text && json["analyzer"].is_null() {
                json["analyzer"] = DEFAULT.into();
            }
        }
        Some(json)
    }

    fn children_json(&self, parent: Option<&str>, children: &Children<'_>) -> Option<Value> {
        let mut json = Map::new();
        for (own_name, &(name, entry)) in children.get(&parent)? {
            let inner = self.children_json(Some(name), children);
            let entry = match entry {
                Entry::Object(object) | Entry::Nested(object, _) => object_json(object, inner),
                Entry::Alias(id) => json!({"type": "alias", "path": self.field_by_id(id).name}),
                Entry::Field(id) | Entry::MultiField(id) => {
                    field_json(&self.field_by_id(id).definition, inner)
                }
            };
            json.insert((*own_name).to_owned(), entry);
        }
        Some(json.into())
    }
}

fn object_json(object: ObjectDefinition, properties: Option<Value>) -> Value {
    let nesting = object.nesting;
    without_nulls(json!({
        "type": nesting.map(|_| "nested").or(properties.is_none().then_some("object")),
        "include_in_parent": nesting.and_then(|nesting| only_if_true(nesting.include_in_parent)),
        "include_in_root": nesting.and_then(|nesting| only_if_true(nesting.include_in_root)),
        "dynamic": dynamic(object),
        "enabled": only_if_false(object.is_enabled()),
        "properties": properties,
    }))
}

fn field_json(field: &FieldDefinition, multi_fields: Option<Value>) -> Value {
    let values = match &field.field_type {
        FieldType::Range(ends) => ends,
        plain => plain,
    };
    let (format, scaling_factor) = match values {
        FieldType::Date(format, unit) if !format.is_default_for(*unit) => (Some(format), None),
        FieldType::Number(NumberType::ScaledFloat { factor }) => (None, Some(factor)),
        _ => (None, None),
    };
    let usual = FieldDefinition::new(field.field_type.clone());
    let storing = json!({
        "type": field.type_name(),
        "index": (field.index != usual.index).then_some(field.index),
        "doc_values": (field.doc_values != usual.doc_values).then_some(field.doc_values),
        "store": only_if_true(field.store),
    });
    let rest = json!({
        "format": format,
        "print_format": field.print_format,
        "scaling_factor": scaling_factor,
        "null_value": null_value(field),
        "ignore_above": field.ignore_above,
        "ignore_malformed": field.ignore_malformed,
        "ignore_z_value": field.ignore_z_value,
        "coerce": field.coerce,
        "meta": (!field.meta.is_empty()).then_some(&field.meta),
        "fields": multi_fields,
        "copy_to": unless_empty(&field.copy_to),
    });
    let parts = [storing, analysis_json(field), completion_json(field).unwrap_or_default(), rest];
    let members = parts.iter().filter_map(Value::as_object).flatten();
    without_nulls(members.map(|(key, value)| (key, value.clone())).collect())
}

fn analysis_json(field: &FieldDefinition) -> Value {
    let text = &field.text;
    let names_any = text.search_analyzer.is_some() || text.quote_analyzer.is_some();
    let analyzer = text.analyzer.as_deref().or(names_any.then_some(DEFAULT));
    let prefixes = |(fewest, most)| json!({"min_chars": fewest, "max_chars": most});
    json!({
        "analyzer": analyzer,
        "search_analyzer": text.search_analyzer.as_deref().filter(|name| Some(*name) != analyzer),
        "search_quote_analyzer": text.quote_analyzer,
        "normalizer": text.normalizer,
        "use_similarity": only_if_true(text.uses_similarity),
        "position_increment_gap": text.position_gap,
        "norms": only_if_false(!text.omits_norms),
        "index_options": (text.recorded != Recorded::Positions).then_some(text.recorded),
        "term_vector": text.term_vector,
        "index_phrases": only_if_true(text.index_phrases),
        "index_prefixes": text.index_prefixes.map(prefixes),
        "enable_position_increments": only_if_false(field.token_count != Some(TokenCount::Tokens)),
    })
}

fn completion_json(field: &FieldDefinition) -> Option<Value> {
    let options = field.completion.as_ref()?;
    let contexts = options.contexts.iter().map(|context| {
        without_nulls(json!({"name": context.name, "type": "CATEGORY", "path": context.path}))
    });
    Some(json!({
        "preserve_separators": options.preserve_separators,
        "preserve_position_increments": options.preserve_position_increments,
        "max_input_length": options.max_input_length,
        "contexts": unless_empty(&Vec::from_iter(contexts)),
    }))
}

fn null_value(field: &FieldDefinition) -> Option<Value> {
    Some(match (&field.field_type, field.stored_null()?) {
        (FieldType::Number(number), FieldValue::Number(stored)) => number.sort_value(stored),
        (FieldType::Boolean, FieldValue::Number(stored)) => Value::Bool(stored != 0),
        _ => field.null_value.as_ref()?.text.as_ref().into(),
    })
}

fn dynamic(object: ObjectDefinition) -> Option<&'static str> {
    object.dynamic.map(|dynamic| match dynamic {
        Dynamic::True => "true",
        Dynamic::False => "false",
        Dynamic::Strict => "strict",
    })
}

fn unless_empty<T>(list: &[T]) -> Option<&[T]> {
    (!list.is_empty()).then_some(list)
}

fn only_if_true(flag: bool) -> Option<bool> {
    flag.then_some(true)
}

fn only_if_false(flag: bool) -> Option<bool> {
    (!flag).then_some(false)
}
