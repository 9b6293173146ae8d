use proptest::prelude::*;
use serde_json::json;

use super::*;

fn run(script: Json) -> Result<Value> {
    Script::try_from(script)?.run(&[("a", Value::Double(7.0)), ("gap", Value::Null)])
}

#[test]
fn arithmetic_is_javas() {
    for (source, expected) in [
        ("1 + 2 * 3 - 4 - 1", Value::Int(2)),
        ("7 / 2 + -7 % 4", Value::Int(0)),
        ("params.a / 2", Value::Double(3.5)),
        ("2147483647 + 1", Value::Int(i32::MIN)),
        ("2147483647 + 1L", Value::Long(1 << 31)),
        ("(int) params['a'] / 2", Value::Int(3)),
        ("Math.round(-2.5)", Value::Long(-2)),
        ("return Math.max(params.a, 1e1); // the larger", Value::Double(10.0)),
        ("params.gap != null && params.gap > 1", Value::Boolean(false)),
        ("params.gap ?: params.a == 7 ? 1 : 2", Value::Int(1)),
        ("Double.NaN == Double.NaN", Value::Boolean(false)),
    ] {
        assert_eq!(run(json!(source)), Ok(expected), "{source}");
    }
}

#[test]
fn params_may_be_lists_and_maps() {
    let params = json!({"rates": {"eur": [1, 2.5]}});
    let script = json!({"source": "params.a * params.rates.eur[-1]", "params": params});
    assert_eq!(run(script), Ok(Value::Double(17.5)));
}

#[test]
fn an_expression_has_bare_names_and_only_doubles() {
    let script = json!({"lang": "expression", "source": "(a > 1) + max(a, 2) * (1 / 2)"});
    assert_eq!(run(script), Ok(Value::Double(4.5)));
}

#[test]
fn mistakes_are_errors() {
    let (deep, long) = ("(".repeat(30_000), "1+".repeat(30_000) + "1");
    for source in
        ["1 / 0", "params.gap + 1", "def x = 1; x", "Math.pow(2)", "1 ? 2 : 3", &deep, &long]
    {
        assert_eq!(run(json!(source)).map_err(|error| error.kind()), Err(ErrorKind::Script));
    }
}

proptest! {
    #[test]
    fn any_source_gives_a_value_or_an_error(
        source in r#"(params\.a|Math\.abs|\(int\)|null|0x|[-+*/%<>=!?:()\[\].,;'"\\ 0-9eLfé]){0,24}"#
    ) {
        let _ = run(json!(source));
    }
}
