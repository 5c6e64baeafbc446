//! Tells a path from what people put in its place: a certificate with its key, the same in base64, or a URL.

/// No key is shorter than this in base64.
const SHORTEST_KEY: usize = 32;
const LONGEST_RELATIVE_PATH: usize = 128;
/// A relative path with a longer run of letters and digits is taken for a token.
const LONGEST_WORD: usize = 23;
const LONGEST_FILE_NAME: usize = 255;

/// Whether the value can be a path, or several with colons between them.
pub fn can_be_path(value: &str) -> bool {
    if value.contains(char::is_control) || value.contains("-----") || value.contains("://") {
        return false;
    }
    value.split(':').all(can_be_one_path)
}

fn can_be_one_path(value: &str) -> bool {
    if value.len() < SHORTEST_KEY {
        return true;
    }
    if value.starts_with('/') {
        return !is_base64(value) && value.split('/').all(|name| name.len() <= LONGEST_FILE_NAME);
    }
    let mut words = value.split(|c: char| !c.is_ascii_alphanumeric());
    value.len() <= LONGEST_RELATIVE_PATH && value.contains('.') && words.all(|word| word.len() <= LONGEST_WORD)
}

/// Base64 can start with a slash. Two in five of its characters are capitals, and few of a path's are.
fn is_base64(value: &str) -> bool {
    let capitals = value.chars().filter(char::is_ascii_uppercase).count();
    value.chars().all(|c| c.is_ascii_alphanumeric() || "+/= ".contains(c)) && capitals * 5 > value.len()
}

#[cfg(test)]
mod tests {
    use super::can_be_path;

    #[test]
    fn a_path_is_kept_and_an_encoded_key_is_not() {
        let layer = format!("/var/lib/docker/overlay2/{}/merged/etc/ssl/certs", "0f".repeat(32));
        let paths = [
            "",
            "certs",
            "../config/certificates/Example Corp Root.pem",
            "/etc/ssl/certs:/usr/local/share/certificates/Corp",
            "/usr/share/ca-certificates/mozilla/DigiCert_Global_Root_G2.crt",
            &layer,
        ];
        for path in paths {
            assert!(can_be_path(path), "{path}");
        }
        let key = "MC4CAQAwBQYDK2Vw/CIEIHn3kQ7zXw1Lr/9dTb0aYp5Ue+8sVjG2hNc4FoRiM6tB";
        for secret in [key, &format!("/{key}"), &format!("base64:{key}"), &key.repeat(9), &"0f".repeat(32)] {
            assert!(!can_be_path(secret), "{secret}");
        }
    }
}
