//! The name of a container image, read as a runtime reads it.

use std::{fmt, str::FromStr};

use crate::{
    catalog::registries::{DOCKER_HUB, registry_of},
    target::Target,
};

const LONGEST_NAME: usize = 512;
const LONGEST_TAG: usize = 128;
/// Runtimes read this older name as [`DOCKER_HUB`].
const DOCKER_HUB_INDEX: &str = "index.docker.io";

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub registry: String,
    pub repository: String,
    /// A tag or a digest.
    pub reference: String,
}

impl Image {
    pub fn has_digest(&self) -> bool {
        is_digest(&self.reference)
    }
}

/// Whether the text is such as `sha256:HEX`.
pub fn is_digest(text: &str) -> bool {
    let Some((algorithm, hex)) = text.split_once(':') else { return false };
    let has_right_length = matches!((algorithm, hex.len()), ("sha256", 64) | ("sha512", 128));
    has_right_length && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

impl FromStr for Image {
    /// The error never quotes the text, which may hold a password.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.len() > LONGEST_NAME {
            return Err("an image's name has at most 512 characters");
        }
        if text.contains("://") {
            return Err("leave out the scheme, as in registry.k8s.io/pause:3.10");
        }
        let (text, digest) = match text.split_once('@') {
            Some((name, digest)) if is_digest(digest) => (name, Some(digest)),
            Some(_) => return Err("only a digest may follow the @, as in sha256: and 64 hex digits"),
            None => (text, None),
        };
        let mut registry = registry_of(text);
        let path = text.strip_prefix(&format!("{registry}/")).unwrap_or(text);
        if !Target::from_authority(registry).is_some_and(|target| target.host.is_plain()) {
            return Err("a registry is a host, and perhaps a port");
        }
        if registry == DOCKER_HUB_INDEX {
            registry = DOCKER_HUB;
        }
        let (repository, tag) = path.split_once(':').unwrap_or((path, "latest"));
        if !repository.split('/').all(|part| is_word(part) && part == part.to_ascii_lowercase()) {
            return Err("a repository has only lower-case letters, digits, dots, dashes, underscores and slashes");
        }
        if !is_word(tag) || tag.len() > LONGEST_TAG {
            return Err("a tag has up to 128 letters, digits, dots, dashes and underscores");
        }
        let is_official = registry == DOCKER_HUB && !repository.contains('/');
        Ok(Self {
            registry: registry.to_ascii_lowercase(),
            repository: if is_official { format!("library/{repository}") } else { repository.to_owned() },
            reference: digest.unwrap_or(tag).to_owned(),
        })
    }
}

fn is_word(text: &str) -> bool {
    let has_plain_characters = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    has_plain_characters && !text.is_empty() && !text.starts_with(['.', '-'])
}

impl fmt::Display for Image {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let separator = if self.has_digest() { '@' } else { ':' };
        write!(formatter, "{}/{}{separator}{}", self.registry, self.repository, self.reference)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_is_completed_as_a_runtime_does() {
        let digest = format!("sha256:{}", "0a".repeat(32));
        for (short, whole) in [
            ("nginx", "docker.io/library/nginx:latest"),
            ("nginx:1.27", "docker.io/library/nginx:1.27"),
            ("bitnami/redis", "docker.io/bitnami/redis:latest"),
            ("index.docker.io/nginx", "docker.io/library/nginx:latest"),
            ("localhost/a", "localhost/a:latest"),
            ("registry:5000/a/b:V1", "registry:5000/a/b:V1"),
            ("[fd00::1]:5000/a", "[fd00::1]:5000/a:latest"),
            (&format!("quay.io/a:1@{digest}"), &format!("quay.io/a@{digest}")),
        ] {
            assert_eq!(short.parse::<Image>().unwrap().to_string(), whole);
        }
    }

    #[test]
    fn what_no_runtime_takes_is_refused() {
        for text in ["", "Nginx", "a b", "a:", "quay.io/", "a/../b", "a?b", "u:p@quay.io/a", "https://a.io/b", "a\r\n"]
        {
            assert!(text.parse::<Image>().is_err(), "{text}");
        }
    }
}
