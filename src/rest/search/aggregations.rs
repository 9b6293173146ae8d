//! The JSON of a search's aggregations.

use serde::Serialize;

use super::response::{Style, Writer, write_hits};
use crate::search::aggregation::{
    Bucket, Buckets, Format, Outcome, Report, Reports, Stats, java_double,
};

const BASIC_FIGURES: [&str; 4] = ["min", "max", "avg", "sum"];
const EXTENDED_FIGURES: [&str; 7] = [
    "sum_of_squares",
    "variance",
    "variance_population",
    "variance_sampling",
    "std_deviation",
    "std_deviation_population",
    "std_deviation_sampling",
];
const BOUNDS: [&str; 6] =
    ["upper", "lower", "upper_population", "lower_population", "upper_sampling", "lower_sampling"];

pub(super) fn write(json: &mut Writer, reports: &Reports, style: Style) {
    object(json, |members| write_reports(members, reports, style));
}

/// The inside of an object that is being written.
struct Members<'a> {
    json: &'a mut Writer,
    is_first: bool,
}

fn object(json: &mut Writer, fill: impl FnOnce(&mut Members<'_>)) {
    fill(&mut Members { json: json.raw("{"), is_first: true });
    json.raw("}");
}

impl Members<'_> {
    fn key(&mut self, name: &str) -> &mut Writer {
        let separator = if std::mem::take(&mut self.is_first) { "" } else { "," };
        self.json.raw(separator).value(&name).raw(":")
    }

    /// A float that is not finite becomes `null`.
    fn put(&mut self, name: &str, value: &impl Serialize) {
        self.key(name).value(value);
    }

    fn put_formatted(&mut self, name: &str, number: f64, format: &Format) {
        self.put(name, &number);
        if let Some(text) = format.print(number) {
            self.put(&format!("{name}_as_string"), &text);
        }
    }
}

fn write_reports(members: &mut Members<'_>, reports: &Reports, style: Style) {
    for Report { heading, type_name, outcome } in reports {
        let json = match style.typed_keys {
            true => members.key(&format!("{type_name}#{}", heading.name)),
            false => members.key(&heading.name),
        };
        object(json, |members| {
            if let Some(meta) = &heading.meta {
                members.put("meta", meta);
            }
            write_outcome(members, outcome, style);
        });
    }
}

fn write_outcome(members: &mut Members<'_>, outcome: &Outcome, style: Style) {
    match outcome {
        Outcome::Count(count) => members.put("value", count),
        Outcome::Value(value, format) => members.put_formatted("value", *value, format),
        Outcome::Derivative { value, normalized, format } => {
            members.put_formatted("value", *value, format);
            if let Some(normalized) = normalized {
                members.put_formatted("normalized_value", *normalized, format);
            }
        }
        Outcome::Extreme { value, keys, format } => {
            members.put_formatted("value", *value, format);
            members.put("keys", keys);
        }
        Outcome::Stats { stats, sigma, format } => write_stats(members, stats, *sigma, format),
        Outcome::Percentiles { values, is_keyed: true, format } => {
            object(members.key("values"), |members| {
                for &(point, value) in values {
                    members.put_formatted(&java_double(point), value, format);
                }
            });
        }
        Outcome::Percentiles { values, format, .. } => {
            members.key("values").array(values, |json, (point, value)| {
                object(json, |members| {
                    members.put("key", point);
                    members.put_formatted("value", *value, format);
                });
            });
        }
        Outcome::Hits(hits) => write_hits(members.key("hits"), hits, style),
        Outcome::OneBucket(bucket) => write_contents(members, bucket, style),
        Outcome::Buckets(buckets) => write_buckets(members, buckets, style),
    }
}

fn write_stats(members: &mut Members<'_>, stats: &Stats, sigma: Option<f64>, format: &Format) {
    let format = if stats.count == 0 { &Format::Raw } else { format };
    let figure = |name: &str| stats.figure(name, sigma).unwrap_or(f64::NAN);
    members.put("count", &stats.count);
    BASIC_FIGURES.iter().for_each(|name| members.put_formatted(name, figure(name), format));
    if sigma.is_none() {
        return;
    }
    EXTENDED_FIGURES.iter().for_each(|name| members.put_formatted(name, figure(name), format));
    let bounds = BOUNDS.map(|name| (name, figure(&format!("std_{name}"))));
    object(members.key("std_deviation_bounds"), |members| {
        bounds.iter().for_each(|(name, bound)| members.put(name, bound));
    });
    if !matches!(format, Format::Raw) {
        object(members.key("std_deviation_bounds_as_string"), |members| {
            bounds.iter().for_each(|(name, bound)| members.put(name, &format.print(*bound)));
        });
    }
}

fn write_buckets(members: &mut Members<'_>, buckets: &Buckets, style: Style) {
    buckets.details.iter().for_each(|(name, value)| members.put(name, value));
    let write_bucket = |json: &mut Writer, bucket: &Bucket| {
        object(json, |members| {
            if !buckets.hides_keys {
                bucket.formatted_key.iter().for_each(|text| members.put("key_as_string", text));
                members.put("key", &bucket.key.to_json());
            }
            write_contents(members, bucket, style);
        });
    };
    if !buckets.is_keyed {
        members.key("buckets").array(&buckets.list, write_bucket);
        return;
    }
    object(members.key("buckets"), |members| {
        buckets.list.iter().for_each(|bucket| write_bucket(members.key(&bucket.name()), bucket));
    });
}

fn write_contents(members: &mut Members<'_>, bucket: &Bucket, style: Style) {
    bucket.details.iter().for_each(|(name, value)| members.put(name, value));
    members.put("doc_count", &bucket.doc_count);
    write_reports(members, &bucket.reports, style);
}
