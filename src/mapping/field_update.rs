//! Reads the definition of one field: its type, and the parameters that the type takes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::completion::{CategoryContext, CompletionOptions};
use super::definition::{FieldDefinition, TokenCount};
use super::parameters::Parameters;
use super::scalar::{Scalar, ScalarKind};
use super::text::{DEFAULT, Recorded, TextOptions};
use super::{DateFormat, FieldType, GeoPoint, NumberType, Resolution};
use crate::error::Result;

const TERM_VECTORS: [&str; 6] = [
    "yes",
    "with_positions",
    "with_offsets",
    "with_positions_offsets",
    "with_positions_payloads",
    "with_positions_offsets_payloads",
];
const MAX_CONTEXTS: usize = 10;

pub(super) fn read_field(type_name: &str, mut parameters: Parameters) -> Result<FieldDefinition> {
    let mut field = FieldDefinition::new(read_type(type_name, &mut parameters)?);
    field.meta = read_meta(&mut parameters)?;
    if field.field_type != FieldType::Completion {
        read_storing(&mut field, &mut parameters)?;
    }
    match field.field_type {
        FieldType::Text => field.text = read_text(&mut parameters)?,
        FieldType::Keyword => read_keyword(&mut field, &mut parameters)?,
        FieldType::Number(_) if type_name == "token_count" => {
            read_token_count(&mut field, &mut parameters)?;
        }
        FieldType::Number(_) | FieldType::Range(_) => field.coerce = parameters.flag("coerce")?,
        FieldType::Date(..) => field.print_format = parameters.date_format("print_format")?,
        FieldType::GeoPoint => read_geo_point(&mut field, &mut parameters)?,
        FieldType::Completion => read_completion(&mut field, &mut parameters)?,
        FieldType::Boolean | FieldType::Ip | FieldType::Binary | FieldType::Nested => {}
    }
    if field.can_ignore_malformed() {
        field.ignore_malformed = parameters.flag("ignore_malformed")?;
    }
    use FieldType::{Boolean, Date, Ip, Keyword, Number};
    if matches!(field.field_type, Keyword | Number(_) | Boolean | Date(..) | Ip) {
        field.null_value = parameters.scalar("null_value")?;
        if let Some(Err(why)) = field.null_value.as_ref().map(|value| field.convert(value, true)) {
            return Err(parameters.invalid(&format!("[null_value] does not fit its type: {why}")));
        }
    }
    parameters.finish()?;
    Ok(field)
}

fn read_type(name: &str, parameters: &mut Parameters) -> Result<FieldType> {
    let range = |ends| FieldType::Range(Box::new(ends));
    Ok(match name {
        "text" => FieldType::Text,
        "keyword" => FieldType::Keyword,
        "boolean" => FieldType::Boolean,
        "ip" => FieldType::Ip,
        "date" => read_date(Resolution::Millis, parameters)?,
        "date_nanos" => read_date(Resolution::Nanos, parameters)?,
        "geo_point" => FieldType::GeoPoint,
        "binary" => FieldType::Binary,
        "completion" => FieldType::Completion,
        "token_count" => FieldType::Number(NumberType::Integer),
        "integer_range" => range(FieldType::Number(NumberType::Integer)),
        "long_range" => range(FieldType::Number(NumberType::Long)),
        "float_range" => range(FieldType::Number(NumberType::Float)),
        "double_range" => range(FieldType::Number(NumberType::Double)),
        "date_range" => range(read_date(Resolution::Millis, parameters)?),
        "ip_range" => range(FieldType::Ip),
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

fn read_date(resolution: Resolution, parameters: &mut Parameters) -> Result<FieldType> {
    let format = parameters.date_format("format")?;
    Ok(FieldType::Date(format.unwrap_or_else(|| DateFormat::default_for(resolution)), resolution))
}

fn read_storing(field: &mut FieldDefinition, parameters: &mut Parameters) -> Result<()> {
    field.store = parameters.flag("store")?.unwrap_or(false);
    if field.field_type != FieldType::Binary {
        field.index = parameters.flag("index")?.unwrap_or(true);
    }
    if field.field_type != FieldType::Text {
        field.doc_values = parameters.flag("doc_values")?.unwrap_or(field.doc_values);
    }
    Ok(())
}

fn read_text(parameters: &mut Parameters) -> Result<TextOptions> {
    parameters.accept_only("fielddata", json!(false))?;
    parameters.accept_only("similarity", json!("BM25"))?;
    parameters.flag("eager_global_ordinals")?;
    let text = TextOptions {
        analyzer: parameters.text("analyzer")?.filter(|name| name != DEFAULT),
        search_analyzer: parameters.text("search_analyzer")?,
        quote_analyzer: parameters.text("search_quote_analyzer")?,
        normalizer: None,
        uses_similarity: false,
        position_gap: parameters.count("position_increment_gap")?,
        omits_norms: parameters.flag("norms")? == Some(false),
        recorded: parameters.take("index_options")?.unwrap_or_default(),
        term_vector: parameters.text("term_vector")?.filter(|kept| kept != "no"),
        index_phrases: parameters.flag("index_phrases")?.unwrap_or(false),
        index_prefixes: parameters.inner("index_prefixes")?.map(read_prefixes).transpose()?,
    };
    if let Some(kept) = text.term_vector.as_deref().filter(|kept| !TERM_VECTORS.contains(kept)) {
        return Err(parameters.unsupported("term_vector", kept));
    }
    if text.recorded < Recorded::Positions && (text.index_phrases || text.position_gap.is_some()) {
        let problem = "[index_phrases] and [position_increment_gap] need positions";
        return Err(parameters.invalid(problem));
    }
    Ok(text)
}

fn read_prefixes(mut parameters: Parameters) -> Result<(u32, u32)> {
    let fewest = parameters.count("min_chars")?.unwrap_or(2);
    let most = parameters.count("max_chars")?.unwrap_or(5);
    if fewest == 0 || fewest > most || most >= 20 {
        return Err(parameters.invalid("[min_chars] to [max_chars] must lie within 1 to 19"));
    }
    parameters.finish().map(|()| (fewest, most))
}

fn read_keyword(field: &mut FieldDefinition, parameters: &mut Parameters) -> Result<()> {
    field.ignore_above = parameters.count("ignore_above")?;
    field.text.normalizer = parameters.text("normalizer")?;
    field.text.uses_similarity = parameters.flag("use_similarity")?.unwrap_or(false);
    parameters.accept_only("index_options", json!("docs"))?;
    parameters.accept_only("norms", json!(false))?;
    parameters.accept_only("similarity", json!("BM25"))?;
    parameters.accept_only("split_queries_on_whitespace", json!(false))?;
    // It only moves work from searches to refreshes.
    parameters.flag("eager_global_ordinals").map(drop)
}

fn read_token_count(field: &mut FieldDefinition, parameters: &mut Parameters) -> Result<()> {
    let analyzer = parameters.text("analyzer")?;
    field.text.analyzer =
        Some(analyzer.ok_or_else(|| parameters.invalid("it needs an [analyzer]"))?);
    field.token_count = Some(match parameters.flag("enable_position_increments")? {
        Some(false) => TokenCount::Tokens,
        _ => TokenCount::Positions,
    });
    Ok(())
}

fn read_geo_point(field: &mut FieldDefinition, parameters: &mut Parameters) -> Result<()> {
    field.ignore_z_value = parameters.flag("ignore_z_value")?;
    if let Some(GeoPoint { lat, lon }) = parameters.take("null_value")? {
        let text = format!("POINT ({lon:?} {lat:?})").into();
        field.null_value = Some(Scalar { kind: ScalarKind::String, text });
    }
    Ok(())
}

fn read_completion(field: &mut FieldDefinition, parameters: &mut Parameters) -> Result<()> {
    field.text.analyzer = Some(parameters.text("analyzer")?.unwrap_or_else(|| "simple".to_owned()));
    field.text.search_analyzer = parameters.text("search_analyzer")?;
    let contexts = match parameters.take("contexts")? {
        Some(Value::Array(contexts)) => contexts,
        only => Vec::from_iter(only),
    };
    let options = CompletionOptions {
        preserve_separators: parameters.flag("preserve_separators")?.unwrap_or(true),
        preserve_position_increments: parameters
            .flag("preserve_position_increments")?
            .unwrap_or(true),
        max_input_length: parameters.count("max_input_length")?.unwrap_or(50),
        contexts: contexts.into_iter().map(read_context).collect::<Result<_>>()?,
    };
    if options.max_input_length == 0 {
        return Err(parameters.invalid("[max_input_length] must be above 0"));
    }
    if options.contexts.len() > MAX_CONTEXTS {
        return Err(parameters.invalid(&format!("it may have at most {MAX_CONTEXTS} [contexts]")));
    }
    field.completion = Some(options);
    Ok(())
}

fn read_context(json: Value) -> Result<CategoryContext> {
    let mut parameters = Parameters::new("a context of a completion field".to_owned(), json)?;
    match parameters.text("type")? {
        Some(kind) if kind.eq_ignore_ascii_case("category") => {}
        Some(kind) => return Err(parameters.unsupported("type", &kind)),
        None => return Err(parameters.invalid("it has no [type]")),
    }
    let name = parameters.text("name")?.ok_or_else(|| parameters.invalid("it has no [name]"))?;
    let path = parameters.text("path")?;
    parameters.finish().map(|()| CategoryContext { name, path })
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
