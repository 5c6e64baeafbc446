//! The shell commands that print the files of a pod's ConfigMap.
//!
//! A store may hold a private key beside its certificates, and many more people may read a ConfigMap than a Secret.

use proxytrace_core::text::shell_word;

/// The password of every JDK's `cacerts`. It protects nothing.
const JAVA_PASSWORD: &str = "changeit";
/// Without these, keytool would encrypt a store that Java opens with no password.
const UNENCRYPTED: &str = "-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -J-Dkeystore.pkcs12.macAlgorithm=NONE";
/// It holds each block back until its last line, because a key may follow a certificate that is cut off.
const ONLY_CERTIFICATES: &str = concat!(
    r#"awk '{sub(/[ \r]+$/, "")} block {block = block "\n" $0} "#,
    r#"block && /^-----END (TRUSTED )?CERTIFICATE-----$/ {print block} /-----/ {block = ""} "#,
    r#"match($0, /-----BEGIN (TRUSTED )?CERTIFICATE-----$/) {block = substr($0, RSTART)}'"#
);

/// Prints this PEM text. The user's own file may be DER, or on another machine.
pub fn print(pem: &str) -> String {
    format!("printf '%s\\n' {}", pem.lines().map(shell_word).collect::<Vec<_>>().join(" "))
}

/// Prints the certificates of the PEM file that `read` prints. `hidden_path` is that file, if a mount will cover it.
pub fn copy_certificates(read: &str, hidden_path: Option<&str>) -> String {
    // A pipe would hide that `read` has failed.
    let mut steps = vec![format!("pem=$({read})")];
    steps.extend(hidden_path.map(|path| stop_at_key("$pem", "*'PRIVATE KEY'*", path)));
    steps.push(format!(r#"printf '%s\n' "$pem" | {ONLY_CERTIFICATES}"#));
    format!("({})", steps.join(" && "))
}

/// Prints the keystore that `read` prints, with the authorities. Until it is known to have no key, only its user can
/// read the copy.
pub fn copy_keystore(read: &str, path: &str, authorities: &[(String, String)]) -> String {
    let options = format!(r#"-keystore "$store" -storepass {JAVA_PASSWORD}"#);
    let mut steps = vec![
        r#"store=$(mktemp) && trap 'rm -f "$store"' EXIT"#.to_owned(),
        format!(r#"{read} >"$store""#),
        format!(r#"{{ entries=$(keytool -list {options}) || ! echo "$entries"; }}"#),
        stop_at_key("$entries", "*KeyEntry*", path),
    ];
    for (alias, pem) in authorities {
        steps.push(format!("{} | keytool -importcert -noprompt {options} {UNENCRYPTED} -alias {alias}", print(pem)));
    }
    // keytool prints its errors on stdout.
    format!(r#"({{ {}; }} >&2 && cat "$store")"#, steps.join(" && "))
}

/// A copy without the key is no way out: mounted over the file, it would take the key from the program.
fn stop_at_key(text: &str, pattern: &str, path: &str) -> String {
    let reason = shell_word(&format!(
        "{path} holds a key, which must not go into a ConfigMap: add the authority in the Secret or image that it comes from"
    ));
    format!("case {text} in {pattern}) echo {reason} >&2; false;; esac")
}
