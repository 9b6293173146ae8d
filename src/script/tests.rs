use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::*;
use crate::error::ErrorKind;

const SOURCE: &str = r#"{"n":7,"tags":["a","b"],"big":100000000000000000000001,"o":{"x":1.5}}"#;

/// The result, and what has become of `ctx`.
fn run_on(script: Json, ctx: &str) -> Result<(Json, String)> {
    let mut heap = Heap::default();
    let ctx = heap.parse(ctx.as_bytes())?;
    let variables = &[("a", Value::Double(7.0)), ("gap", Value::Null)];
    let inputs = Inputs { ctx: Some(ctx.clone()), variables, ..Inputs::default() };
    let result = Script::try_from(script)?.run(&mut heap, &inputs)?;
    Ok((heap.export(&result)?, String::from_utf8_lossy(&heap.write(&ctx)?).into()))
}

fn run(source: &str) -> Result<Json> {
    run_on(source.into(), SOURCE).map(|(result, _)| result)
}

fn assert_results(cases: &[(&str, Json)]) {
    for (source, expected) in cases {
        assert_eq!(run(source).as_ref(), Ok(expected), "{source}");
    }
}

#[test]
fn removing_through_a_view_of_a_map_keeps_its_other_values() {
    for removal in [
        "keySet().removeIf(key -> key != 'n')",
        "keySet().retainAll(['n'])",
        "values().removeIf(value -> value != 7)",
        "entrySet().removeIf(entry -> entry.getKey() != 'n')",
    ] {
        assert_eq!(run(&format!("ctx.{removal}; ctx")), Ok(json!({"n": 7})), "{removal}");
    }
}

#[test]
fn a_change_that_would_be_lost_or_spoil_a_value_is_refused() {
    for source in ["ctx.tags += 'z'", "ctx.n += 'z'", "ctx.tags.subList(0, 1).clear()"] {
        assert_eq!(run(source).map_err(|error| error.kind()), Err(ErrorKind::Script), "{source}");
    }
}

#[test]
fn the_everyday_parts_of_the_library_are_javas() {
    assert_results(&[
        ("ctx.n += 0.5; ctx.n", json!(7)),
        ("[3, 9].stream().mapToInt(it -> it).average().orElse(0)", json!(6.0)),
        (
            "[[3, 9].stream().max(Integer::compare).get(), [].stream().findFirst().isPresent()]",
            json!([9, false]),
        ),
        ("String.format('%s: %03d, %.2f%%', ['a', 7, 0.125])", json!("a: 007, 0.13%")),
        ("'A'.toLowerCase(Locale.ROOT) + UUID.randomUUID().toString().length()", json!("a36")),
        (
            "ZonedDateTime.parse('2020-03-15 10 +0200', DateTimeFormatter.ofPattern('yyyy-MM-dd HH Z')).getHour()",
            json!(10),
        ),
        (
            "Duration.between(new SimpleDateFormat('yyyy').parse('1970'), new Date(7200000)).toHours()",
            json!(2),
        ),
        (
            "def s = 'a '.repeat(8000); int n; for (int i = 0; i < s.length(); i++) n += s.charAt(i); n",
            json!(1_032_000),
        ),
    ]);
}

#[test]
fn arithmetic_is_javas() {
    assert_results(&[
        ("1 + 2 * 3 - 4 - 1", json!(2)),
        ("7 / 2 + -7 % 4", json!(0)),
        ("params.a / 2", json!(3.5)),
        ("2147483647 + 1", json!(i32::MIN)),
        ("2147483647 + 1L", json!(1_i64 << 31)),
        ("(int) params['a'] / 2", json!(3)),
        ("[-8 >> 1, -8 >>> 28, 1 << 33, 6 & 3 | 8 ^ 1, ~0]", json!([-4, 15, 2, 11, -1])),
        ("Math.round(-2.5)", json!(-2)),
        ("return Math.max(params.a, 1e1); // the larger", json!(10.0)),
        ("params.gap != null && params.gap > 1", json!(false)),
        ("params.gap ?: params.a == 7 ? 1 : 2", json!(1)),
        ("Double.NaN == Double.NaN", json!(false)),
        ("double d = 1; int i = 1; i += 1.9; [d / 2, i]", json!([0.5, 2])),
        ("'' + 1.0 + 1e7 + 0.1f + 1 + 2 + null", json!("1.01.0E70.112null")),
    ]);
}

#[test]
fn statements_and_functions() {
    assert_results(&[
        (
            "int s = 0; for (int i = 0; i < 9; ++i) { if (i == 2) continue; if (i > 4) break; s += i } s",
            json!(8),
        ),
        (
            "def s = ''; for (t in ctx.tags) s += t; for (String t : ctx.tags) { s += t } s",
            json!("abab"),
        ),
        ("int i = 0; do { i++ } while (i < 3); while (true) { if (i-- == 1) return i }", json!(0)),
        ("if (ctx.n < 5) { 'few' } else if (ctx.n < 9) { 'some' } else { 'many' }", json!("some")),
        ("long f(int n) { n < 2 ? 1 : n * f(n - 1) } f(20)", json!(2_432_902_008_176_640_000_i64)),
        ("try { Integer.parseInt('x') } catch (NumberFormatException e) { return -1 }", json!(-1)),
        (
            "[ctx.none?.x?.length(), ctx.o instanceof Map, ctx.n instanceof String]",
            json!([null, true, false]),
        ),
    ]);
}

#[test]
fn the_library() {
    assert_results(&[
        (
            "' Éa𝄞b '.trim().toLowerCase().substring(1, 4) + 'a,b'.splitOnToken(',').length",
            json!("a𝄞2"),
        ),
        ("def l = [3, 1, 2]; l.sort((a, b) -> b - a); l.removeIf(x -> x == 2); l", json!([3, 1])),
        (
            "ctx.tags.stream().map(String::toUpperCase).collect(Collectors.joining('-'))",
            json!("A-B"),
        ),
        (
            "def m = ['k': 1]; m.merge('k', 2, Integer::sum); m.j = m.getOrDefault('z', 5); m",
            json!({"k": 3, "j": 5}),
        ),
        (
            "def s = new HashSet(ctx.tags); [s.add('a'), s.add('c'), s.size()]",
            json!([false, true, 3]),
        ),
        ("def m = /(\\d+)-(\\w)/.matcher('x 12-y'); m.find() ? m.group(1) : ''", json!("12")),
        (
            "['ab' ==~ /a/, 'ab' =~ /A/i, /b+/.matcher('abbc').replaceAll('<$0>')]",
            json!([false, true, "a<bb>c"]),
        ),
        (
            "def d = ZonedDateTime.parse('2024-02-28T23:00:00+01:00').plusDays(1); [d, d.dayOfWeek.value]",
            json!(["2024-02-29T23:00:00.000+01:00", 4]),
        ),
        (
            "ChronoUnit.HOURS.between(Instant.ofEpochMilli(0), Instant.parse('1970-01-02T00:59:00Z'))",
            json!(24),
        ),
    ]);
}

#[test]
fn what_a_script_leaves_alone_keeps_its_order_and_digits() {
    let script = json!({"source": "ctx.n++; ctx.tags.add(params.tag); ctx.remove('o')", "params": {"tag": "c"}});
    let (_, ctx) = run_on(script, SOURCE).unwrap();
    assert_eq!(ctx, r#"{"n":8,"tags":["a","b","c"],"big":100000000000000000000001}"#);
}

#[test]
fn an_expression_has_bare_names_and_only_doubles() {
    let script = json!({"lang": "expression", "source": "(a > 1) + max(a, 2) * (1 / 2)"});
    assert_eq!(run_on(script, "{}").unwrap().0, json!(4.5));
}

#[test]
fn a_condition_cannot_change_its_document() {
    let mut heap = Heap::default();
    let inputs = Inputs { ctx: Some(heap.parse(SOURCE.as_bytes()).unwrap()), ..Inputs::default() };
    let mut test = |source: &str| Script::try_from(json!(source)).unwrap().test(&mut heap, &inputs);
    assert!(test("ctx.tags.add('x')").is_err());
    assert_eq!(test("def own = []; own.addAll(ctx.tags); own.size() == 2"), Ok(true));
}

#[test]
fn every_budget_is_named_and_cannot_be_caught() {
    let (brackets, blocks) = ("(".repeat(30_000), "if (true) {".repeat(3_000));
    for (source, limit) in [
        ("int i = 0; try { while (i >= 0) {} } catch (Exception e) {}", "steps"),
        ("int f(int n) { f(n + 1) } f(0)", "depth"),
        ("def f(def g) { [g].forEach(h -> f(h)) } f(0)", "depth"),
        ("def s = 'x'; for (int i = 0; i < 99; i++) s += s", "one string"),
        ("def l = [1]; for (int i = 0; i < 99; i++) l.addAll(l)", "memory"),
        ("new int[2000000000]", "memory"),
        ("def l = []; l.add(l); l", "hold itself"),
        ("def l = []; l.add(l); l == [l]", "hold itself"),
        ("def l = [1]; for (int i = 0; i < 60; i++) l = [l, l]; '' + l", "steps"),
        ("while (true) {}", "no paths escape"),
        (&brackets, "nested"),
        (&blocks, "nested"),
    ] {
        let error = run(source).unwrap_err();
        assert!(error.kind() == ErrorKind::Script && error.to_string().contains(limit), "{error}");
    }
}

#[test]
fn mistakes_are_errors() {
    for source in [
        "1 / 0",
        "params.gap + 1",
        "x",
        "Math.pow(2)",
        "1 ? 2 : 3",
        "int i = 1.5",
        "ctx.tags[2]",
        "break",
        "ctx.o.values().clear()",
        "new File('/')",
        "System.exit(0)",
    ] {
        assert_eq!(run(source).map_err(|error| error.kind()), Err(ErrorKind::Script), "{source}");
    }
}

/// Sources that mostly compile, so that the library gets every kind of value.
fn expressions() -> impl Strategy<Value = String> {
    let leaf = r"ctx|ctx\.(n|tags|big|o)|null|true|-?[0-3]|Long\.MIN_VALUE|1e308|'é?𝄞?a?'|/a*/|\(x -> x\)|\[:\]|Instant\.ofEpochMilli\(-1\)|ChronoUnit\.YEARS";
    let method = "get|add|remove|substring|charAt|indexOf|repeat|replaceAll|split|splitOnToken|sort|subList|put|matcher|find|group|plus|until|truncatedTo|keySet|iterator|next|limit";
    let operator = r"[-+*/%<>&|^]|==|<<|>>>|=~|&&|\?:";
    proptest::string::string_regex(leaf).unwrap().prop_recursive(4, 16, 3, move |inner| {
        prop_oneof![
            (inner.clone(), operator, inner.clone())
                .prop_map(|(left, operator, right)| format!("({left} {operator} {right})")),
            (inner.clone(), method, prop::collection::vec(inner.clone(), 0..3)).prop_map(
                |(it, name, arguments)| format!("({it}).{name}({})", arguments.join(", "))
            ),
            (inner.clone(), inner).prop_map(|(it, key)| format!("[{it}, ({it})[{key}]]")),
        ]
    })
}

proptest! {
    #[test]
    fn any_source_gives_a_value_or_an_error(
        source in r#"(ctx|def |x|for|if|new |try|->|::|\(int\)|null|0x|[-+*/%<>=!?:(){}\[\].,;'"\\ 0-9eLfé]){0,24}"#
    ) {
        prop_assert!(run(&source).err().is_none_or(|error| error.kind() == ErrorKind::Script));
    }

    #[test]
    fn any_use_of_the_library_gives_a_value_or_an_error(source in expressions()) {
        prop_assert!(run(&source).err().is_none_or(|error| error.kind() == ErrorKind::Script));
    }

    #[test]
    fn integers_calculate_as_in_java(left: i32, right: i32) {
        let source = format!("int a = (int) {left}L, b = (int) {right}L; [a + b, a * b, a - b, a << b]");
        let expected = [
            left.wrapping_add(right),
            left.wrapping_mul(right),
            left.wrapping_sub(right),
            left.wrapping_shl(right as u32),
        ];
        prop_assert_eq!(run(&source), Ok(json!(expected)));
    }
}
