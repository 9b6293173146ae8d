//! Shows a mapping as `GET _mapping` does: nested, sorted by name, and without defaults.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::definition::{Dynamic, FieldDefinition, ObjectDefinition};
use super::{Entry, FieldType, FieldValue, Mapping, NumberType, parent_of};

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
        without_nulls(json!({
            "dynamic": dynamic(root.object),
            "enabled": only_if_false(root.object.is_enabled()),
            "_meta": meta,
            "_routing": self.routing_required().then(|| json!({"required": true})),
            "_source": (!self.source_enabled()).then(|| json!({"enabled": false})),
            "dynamic_date_formats": root.dynamic_date_formats,
            "date_detection": root.date_detection,
            "numeric_detection": root.numeric_detection,
            "properties": self.children_json(None, &children),
        }))
    }

    fn children_json(&self, parent: Option<&str>, children: &Children<'_>) -> Option<Value> {
        let mut json = Map::new();
        for (own_name, &(name, entry)) in children.get(&parent)? {
            let inner = self.children_json(Some(name), children);
            let entry = match entry {
                Entry::Object(object) => object_json(object, inner),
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
    without_nulls(json!({
        "type": properties.is_none().then_some("object"),
        "dynamic": dynamic(object),
        "enabled": only_if_false(object.is_enabled()),
        "properties": properties,
    }))
}

fn field_json(field: &FieldDefinition, multi_fields: Option<Value>) -> Value {
    let (format, scaling_factor) = match &field.field_type {
        FieldType::Date(format) if !format.is_default() => (Some(format), None),
        FieldType::Number(NumberType::ScaledFloat { factor }) => (None, Some(factor)),
        _ => (None, None),
    };
    without_nulls(json!({
        "type": field.field_type.name(),
        "index": only_if_false(field.index),
        "doc_values": only_if_false(field.doc_values),
        "store": field.store.then_some(true),
        "analyzer": field.analyzer.map(|analyzer| analyzer.name()),
        "format": format,
        "print_format": field.print_format,
        "scaling_factor": scaling_factor,
        "null_value": null_value(field),
        "ignore_above": field.ignore_above,
        "ignore_malformed": field.ignore_malformed,
        "coerce": field.coerce,
        "meta": (!field.meta.is_empty()).then_some(&field.meta),
        "fields": multi_fields,
        "copy_to": (!field.copy_to.is_empty()).then_some(&field.copy_to),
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

fn only_if_false(flag: bool) -> Option<bool> {
    (!flag).then_some(false)
}

fn without_nulls(mut json: Value) -> Value {
    if let Value::Object(members) = &mut json {
        members.retain(|_, value| !value.is_null());
    }
    json
}
