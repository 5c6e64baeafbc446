//! The marks of a value that is encrypted, or that a tool has yet to fill in.
//!
//! In a Kubernetes object such a value is unknown, because a tool may still replace it. On a node it is a fault,
//! because the program gets just that text. The private functions at the end are the tests for a node.

/// A value that starts with one of these is replaced whole: by sops, Jasypt, ejson, Spring, dotenvx, vals, 1Password, Berglas,
/// Ansible and the clouds' injectors.
const SECRET_REFERENCES: [&str; 12] = [
    "ENC[",
    "ENC(",
    "EJ[",
    "{cipher}",
    "encrypted:",
    "ref+",
    "op://",
    "berglas://",
    "sm://",
    "$ANSIBLE_VAULT",
    "arn:aws:",
    "gcp:secretmanager:",
];
/// What stands around a piece that a tool fills in: Flux, OpenShift, Helm, Argo, Jinja, ERB, argocd-vault-plugin,
/// Concourse, and the token replacers of pipelines.
pub const BRACKETS: [(&str, &str); 10] = [
    ("${", "}"),
    ("{{", "}}"),
    ("{%", "%}"),
    ("<", ">"),
    ("((", "))"),
    ("#{", "}#"),
    ("#{", "}"),
    ("%{", "}"),
    ("__", "__"),
    ("@@", "@@"),
];
/// What people write where a value is still to come.
pub const STAND_INS: [&str; 6] = ["changeme", "change_me", "replaceme", "replace_me", "placeholder", "@azurekeyvault"];
/// What Go's templates print for a value that is missing. Nothing fills these in any more.
pub const MISSING_VALUES: [&str; 2] = ["<no value>", "<nil>"];

/// Whether the whole value only says where a secret is kept, or is encrypted.
pub fn is_secret_reference(text: &str) -> bool {
    // `vault:8200` is a host and a port.
    let is_of_vault = text.strip_prefix("vault:").is_some_and(|rest| rest.contains('#') || rest.starts_with("v1:"));
    is_of_vault || SECRET_REFERENCES.iter().any(|start| text.starts_with(start))
}

/// A list that was copied from Windows or a browser has these entries, which are not placeholders.
const BROWSER_ENTRIES: [&str; 2] = ["<local>", "<-loopback>"];

/// Whether the text has a template's brackets, which no host has. `${NAME}` is left to the file's reader.
pub(super) fn has_template_brackets(text: &str) -> bool {
    let entries = text.split([',', ';', '|']).map(str::trim);
    entries.filter(|entry| !BROWSER_ENTRIES.contains(entry)).any(|entry| {
        let has_brace = entry.match_indices('{').any(|(index, _)| !entry[..index].ends_with('$'));
        let is_token = entry.starts_with("__") && entry.ends_with("__");
        has_brace || is_token || entry.contains('<') || entry.contains("((") || entry.contains("ENC[")
    })
}

/// Whether a list is the URL of a secret, such as `ref+vault://…` or `op://…`.
pub(super) fn has_secret_store_scheme(list: &str) -> bool {
    let Some((scheme, _)) = list.split_once("://") else { return false };
    let is_scheme = scheme.chars().all(|c| c.is_ascii_lowercase() || c == '+');
    is_scheme && !["http", "https", "ftp"].contains(&scheme)
}
