//! A memory field by field, for undoing one change or doing it again over a later one.

use serde_json::Value;

/// What was decided about one wording, and says nothing about another.
pub(crate) const OF_THE_WORDING: [&str; 10] = [
    "text",
    "source",
    "locked",
    "authors",
    "at",
    "confidence",
    "details",
    "anchors",
    "dates",
    "guards",
];

/// Gives `target` the state that `wanted` has, of each field of `wanted` and `other` that `is_taken`.
pub(crate) fn take_fields(
    target: &mut Value,
    wanted: &Value,
    other: &Value,
    is_taken: impl Fn(&str, &Value) -> bool,
) {
    let named = [wanted, other].into_iter().filter_map(Value::as_object).flat_map(|all| all.keys());
    let mut taken: Vec<&str> = named.map(String::as_str).chain(OF_THE_WORDING).collect();
    taken.retain(|field| is_taken(field, target));
    let Some(target) = target.as_object_mut() else { return };
    for field in taken {
        match wanted.get(field) {
            Some(value) => target.insert(field.to_owned(), value.clone()),
            None => target.remove(field),
        };
    }
}
