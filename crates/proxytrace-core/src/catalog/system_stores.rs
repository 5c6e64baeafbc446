//! Where each family of distributions keeps the authorities that it trusts.

use crate::event::Family;

/// One row of the table of systems.
#[derive(Debug)]
pub struct SystemStore {
    pub family: Family,
    pub name: &'static str,
    /// The values of `ID` and `ID_LIKE` in `os-release`.
    pub ids: &'static [&'static str],
    /// A path that shows the family where `os-release` does not.
    pub mark: &'static str,
    /// The folder for the site's own authorities, as PEM.
    pub anchors: &'static str,
    /// The ending that a file in `anchors` needs.
    pub ending: &'static str,
    /// The command that generates the bundle and the folders from the anchors.
    pub update: &'static [&'static str],
    pub bundle: &'static str,
    /// The folder in which that command makes a link for each authority.
    pub folder: &'static str,
    /// Everything below this folder is generated.
    pub generated: Option<&'static str>,
    /// The keystore that the command generates for Java.
    pub java: Option<&'static str>,
    /// It does so only if this hook is installed.
    pub java_hook: Option<&'static str>,
    /// OpenSSL reads `cert.pem` and `certs/` in this folder.
    pub openssl: &'static str,
    /// The system's libcurl reads `folder` beside the bundle.
    pub curl_reads_folder: bool,
    /// Its git has a libcurl with GnuTLS, which reads every file in `folder` and no bundle beside them.
    pub git_uses_gnutls: bool,
    /// The distribution's own public roots, without the site's: a bundle, or a folder.
    pub public_roots: Option<&'static str>,
}

/// Source: update-ca-certificates(8), and the packages `ca-certificates-java`, `openssl` and `libcurl4` of Debian 12.
const DEBIAN: SystemStore = SystemStore {
    family: Family::Debian,
    name: "Debian",
    ids: &["debian", "ubuntu"],
    mark: "/etc/ca-certificates.conf",
    anchors: "/usr/local/share/ca-certificates",
    ending: ".crt",
    update: &["update-ca-certificates"],
    bundle: "/etc/ssl/certs/ca-certificates.crt",
    folder: "/etc/ssl/certs",
    generated: None,
    java: Some("/etc/ssl/certs/java/cacerts"),
    java_hook: Some("/etc/ca-certificates/update.d/jks-keystore"),
    openssl: "/usr/lib/ssl",
    curl_reads_folder: true,
    git_uses_gnutls: true,
    public_roots: Some("/usr/share/ca-certificates/mozilla"),
};

/// Source: `update-ca.c` in alpinelinux/ca-certificates, and `main/curl/APKBUILD` in alpinelinux/aports.
const ALPINE: SystemStore = SystemStore {
    family: Family::Alpine,
    name: "Alpine",
    ids: &["alpine", "wolfi"],
    mark: "/etc/apk",
    java_hook: Some("/etc/ca-certificates/update.d/java-cacerts"),
    openssl: "/etc/ssl",
    git_uses_gnutls: false,
    ..DEBIAN
};

/// Source: update-ca-trust(8). Newer releases have no `cert.pem`, and links in `folder` instead: see Fedora's change
/// `dropingOfCertPemFile`.
const RED_HAT: SystemStore = SystemStore {
    family: Family::RedHat,
    name: "Red Hat",
    ids: &["rhel", "fedora", "centos"],
    mark: "/etc/pki/ca-trust",
    anchors: "/etc/pki/ca-trust/source/anchors",
    ending: ".crt",
    update: &["update-ca-trust", "extract"],
    bundle: "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    folder: "/etc/pki/tls/certs",
    generated: Some("/etc/pki/ca-trust/extracted"),
    java: Some("/etc/pki/ca-trust/extracted/java/cacerts"),
    java_hook: None,
    openssl: "/etc/pki/tls",
    curl_reads_folder: false,
    git_uses_gnutls: false,
    public_roots: None,
};

/// Source: `README` in openSUSE/ca-certificates.
const SUSE: SystemStore = SystemStore {
    family: Family::Suse,
    name: "SUSE",
    ids: &["suse", "opensuse", "sles"],
    mark: "/etc/pki/trust",
    anchors: "/etc/pki/trust/anchors",
    ending: ".pem",
    update: &["update-ca-certificates"],
    bundle: "/etc/ssl/ca-bundle.pem",
    folder: "/etc/ssl/certs",
    generated: Some("/var/lib/ca-certificates"),
    java: Some("/var/lib/ca-certificates/java-cacerts"),
    openssl: "/etc/ssl",
    ..RED_HAT
};

/// Source: `app-misc/ca-certificates/files/update-ca-certificates` in flatcar/scripts.
const FLATCAR: SystemStore = SystemStore {
    family: Family::Flatcar,
    name: "Flatcar",
    ids: &["flatcar"],
    mark: "/usr/share/flatcar",
    anchors: "/etc/ssl/certs",
    ending: ".pem",
    java: None,
    java_hook: None,
    openssl: "/etc/ssl",
    git_uses_gnutls: false,
    public_roots: Some("/usr/share/ca-certificates"),
    ..DEBIAN
};

/// Source: update-ca-trust(8) of Arch's package `ca-certificates`.
const ARCH: SystemStore = SystemStore {
    family: Family::Arch,
    name: "Arch",
    ids: &["arch"],
    mark: "/etc/ca-certificates/trust-source",
    anchors: "/etc/ca-certificates/trust-source/anchors",
    bundle: "/etc/ssl/certs/ca-certificates.crt",
    folder: "/etc/ssl/certs",
    generated: Some("/etc/ca-certificates/extracted"),
    java: Some("/etc/ssl/certs/java/cacerts"),
    openssl: "/etc/ssl",
    ..RED_HAT
};

/// Debian comes last, because others have its mark too.
pub const SYSTEM_STORES: [&SystemStore; 6] = [&FLATCAR, &ALPINE, &RED_HAT, &SUSE, &ARCH, &DEBIAN];

impl Family {
    pub fn store(self) -> &'static SystemStore {
        match self {
            Self::Debian => &DEBIAN,
            Self::Alpine => &ALPINE,
            Self::RedHat => &RED_HAT,
            Self::Suse => &SUSE,
            Self::Flatcar => &FLATCAR,
            Self::Arch => &ARCH,
        }
    }
}
