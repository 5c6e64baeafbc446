//! A newer release may add values to an enum. A line that has one is kept, with a value that claims nothing.

use proxytrace_core::{
    dialect::Client,
    event::{
        Answer, Awaited, Completeness, ConsumerKind, Ending, Exchange, Handover, Outcome, Progress, Protocol,
        RequestFlaw, Role, Stage, Syntax, TlsVersion,
    },
    proxy::{Flaw, Tool},
    trust::{SourceKind, TrustStore},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

/// Stands for the owner of a file whose syntax is not known, so that no edit of it is offered.
const UNKNOWN_OWNER: &str = "a tool that only a newer proxytrace knows";

/// Replaces each unknown enum value in a line's JSON. Returns how many there were.
pub fn replace_unknown(value: &mut Value) -> u64 {
    match value {
        Value::Array(items) => {
            // A key means nothing without its program's rules.
            let has_unknown_tool =
                |item: &mut Value| is_unknown::<Tool>(&item["tool"]) || is_unknown::<Tool>(&item["variable"]["tool"]);
            let removed = items.extract_if(.., has_unknown_tool).count() as u64;
            removed + items.iter_mut().map(replace_unknown).sum::<u64>()
        }
        Value::Object(fields) => {
            in_settings(fields) + in_fields(fields) + fields.values_mut().map(replace_unknown).sum::<u64>()
        }
        _ => 0,
    }
}

fn is_unknown<T: DeserializeOwned>(value: &Value) -> bool {
    value.is_string() && T::deserialize(value).is_err()
}

fn in_fields(fields: &mut Map<String, Value>) -> u64 {
    let has_target = fields.contains_key("target");
    let mut count = 0;
    for (name, value) in fields {
        *value = match name.as_str() {
            "client" if is_unknown::<Client>(value) => Value::Null,
            "libraries" => match value.as_array() {
                Some(libraries) if libraries.iter().any(|library| is_unknown::<Client>(&library["client"])) => {
                    libraries.iter().filter(|library| !is_unknown::<Client>(&library["client"])).cloned().collect()
                }
                _ => continue,
            },
            "outcome" | "replaces" if is_unknown::<Outcome>(value) => json!(Outcome::Unknown),
            // Whatever names a target was asked of a proxy.
            "protocol" if is_unknown::<Protocol>(value) => {
                json!(if has_target { Protocol::Connect } else { Protocol::Tls })
            }
            "flaw" if is_unknown::<RequestFlaw>(value) => Value::Null,
            "handovers" if Vec::<Handover>::deserialize(&*value).is_err() => json!([]),
            "tls" if is_unknown::<TlsVersion>(value) => Value::Null,
            "progress" if is_unknown::<Progress>(value) => json!(Progress::Opened),
            "ending" if is_unknown::<Ending>(value) => json!(Ending::Open),
            "awaited" if is_unknown::<Awaited>(value) => Value::Null,
            "exchange" if Option::<Exchange>::deserialize(&*value).is_err() => Value::Null,
            "stores" if Vec::<TrustStore>::deserialize(&*value).is_err() => json!([]),
            "answer" if is_unknown::<Answer>(value) => json!(Answer::Empty),
            "completeness" if is_unknown::<Completeness>(value) => json!(Completeness::Unreadable),
            "stage" if is_unknown::<Stage>(value) => json!(Stage::Finished),
            // An address in a pod range is only likely to be internal.
            "role" if is_unknown::<Role>(value) => json!(Role::Pod),
            "kind" if is_unknown::<ConsumerKind>(value) && is_unknown::<SourceKind>(value) => json!(ConsumerKind::Unit),
            "syntax" if is_unknown::<Syntax>(value) => json!(Syntax::EnvironmentFile),
            "masked" => match value.as_array() {
                Some(flaws) if flaws.iter().any(is_unknown::<Flaw>) => {
                    flaws.iter().filter(|flaw| !is_unknown::<Flaw>(flaw)).cloned().collect()
                }
                _ => continue,
            },
            _ => continue,
        };
        count += 1;
    }
    count
}

/// Keeps edits away from the files of a `settings` event that has a syntax which is not known.
fn in_settings(fields: &mut Map<String, Value>) -> u64 {
    let mut lines = fields.get("assignments").and_then(Value::as_array).into_iter().flatten();
    if lines.any(|line| is_unknown::<Syntax>(&line["syntax"])) {
        fields.insert("managed_by".to_owned(), json!(UNKNOWN_OWNER));
    }
    if !fields.get("place_to_add").is_some_and(|place| is_unknown::<Syntax>(&place[1])) {
        return 0;
    }
    fields.remove("place_to_add");
    1
}
