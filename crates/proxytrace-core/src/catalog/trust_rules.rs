//! How each program or library chooses the authorities that it trusts.
//!
//! A *setting* is a variable (`SSL_CERT_FILE`), an option (`--cacert`) or a key of the program's own files (`cafile`).

use super::{
    program::{Program, ProgramRole},
    programs::program,
    trust_redirects::Redirect,
};
use crate::{dialect::Client, event::SourceKind, proxy::Tool, runtime::Runtime};

/// What a program reads unless a setting names something else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefaultStore {
    /// The first of [`GO_BUNDLES`] that exists, and [`GO_FOLDERS`].
    Go,
    /// `cert.pem` and `certs/` in OpenSSL's folder.
    OpenSsl,
    /// The system's bundle and, on some systems, its folder.
    Libcurl,
    /// The system's bundle.
    GnuTls,
    /// The bundle of the Python package certifi.
    Certifi,
    /// pip's own copy of certifi. From pip 24.2, OpenSSL's store too.
    Pip,
    /// Compiled-in roots or OpenSSL's store, as it was built.
    Node,
    /// `jssecacerts`, or else `cacerts`.
    Java,
}

/// Where a container runtime finds the authorities of one registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegistryTrust {
    /// `hosts.toml` or `*.crt`, in a folder for the host below the `config_path` of this file.
    HostsToml { config: &'static str },
    /// `*.crt` in the first of these that has a folder for the host.
    Folders(&'static [&'static str]),
    /// `configs.HOST.tls.ca_file` in this file, which is read only at the start.
    Yaml(&'static str),
}

/// What a program does about a bundle that it cannot use whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    /// It makes no TLS connection, whatever its other sources hold.
    Fails,
    /// It goes on with its other sources.
    SkipsFile,
    /// It keeps the certificates before the damaged one.
    StopsReading,
    SkipsCertificate,
    /// It reads what it would read without this bundle.
    FallsBack,
    /// It depends on the kind of damage.
    Varies,
}

/// The reaction to each fault that a bundle can have.
#[derive(Clone, Copy, Debug)]
pub struct BadBundle {
    pub missing: Reaction,
    /// The file holds no PEM certificate, as when it is empty or DER.
    pub empty: Reaction,
    /// A certificate in it is cut short or garbled.
    pub damaged: Reaction,
}

const FAILS: BadBundle = BadBundle { missing: Reaction::Fails, empty: Reaction::Fails, damaged: Reaction::Fails };
const SKIPS_FILE: BadBundle =
    BadBundle { missing: Reaction::SkipsFile, empty: Reaction::SkipsFile, damaged: Reaction::SkipsFile };
const STOPS_READING: BadBundle = BadBundle { damaged: Reaction::StopsReading, ..SKIPS_FILE };

/// One row of the table of runtimes.
#[derive(Debug)]
pub struct TrustRules {
    pub runtime: Runtime,
    pub name: &'static str,
    /// The file names that it is installed under. A final `*` stands for any ending.
    pub programs: &'static [&'static str],
    /// A process that has loaded a library whose name starts like this has these rules.
    pub library: Option<&'static str>,
    pub default: DefaultStore,
    /// The settings that replace the default bundle. The first that is set wins.
    pub bundle: &'static [&'static str],
    /// The settings that replace the default folders. The first that is set wins.
    pub folders: &'static [&'static str],
    pub folder_kind: SourceKind,
    /// The settings that name one more bundle.
    pub extra: &'static [&'static str],
    pub bad_bundle: BadBundle,
    /// The same for a bundle that `extra` names, and for a file in a folder.
    pub bad_extra: BadBundle,
    /// A setting that is empty hides the default all the same.
    pub takes_empty_value: bool,
    /// Each of these settings counts only if none of those beside it is set.
    pub overruled: &'static [(&'static str, &'static [&'static str])],
    /// The settings that turn checking off, each with the values that do. No values stand for any.
    pub unchecked: &'static [(&'static str, &'static [&'static str])],
    /// The tool whose files hold the keys among these settings.
    pub tool: Option<Tool>,
    /// A running process never sees a change to its store.
    pub loads_once: bool,
    /// A chain must end in a root, and not in an intermediate authority of the store.
    pub needs_root: bool,
    /// Of several authorities with one name, it tries each. Other programs try only one.
    pub tries_each_issuer: bool,
    pub registries: Option<RegistryTrust>,
}

/// Source: `crypto/x509/root_linux.go` in golang/go.
pub const GO_BUNDLES: [&str; 6] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/cacert.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
pub const GO_FOLDERS: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];
/// Every program that Go builds holds this text. Source: `debug/buildinfo` in golang/go.
pub const GO_MARK: &str = " Go buildinf:";

/// Where a login finds programs, in the order of the usual `PATH`.
pub const PROGRAM_FOLDERS: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

pub const JAVA_STORE: &str = "-Djavax.net.ssl.trustStore";
pub const JAVA_STORE_PASSWORD: &str = "-Djavax.net.ssl.trustStorePassword";
/// Where a JVM takes that option from. The first wins.
pub const JAVA_OPTION_ORDER: [&str; 4] = ["_JAVA_OPTIONS", JAVA_STORE, "JDK_JAVA_OPTIONS", "JAVA_TOOL_OPTIONS"];
/// An option that starts like this names a file of further options.
pub const JAVA_OPTION_FILES: [&str; 2] = ["@", "-XX:VMOptionsFile="];
/// Each JDK of a distribution has a folder in one of these.
pub const JAVA_FOLDERS: [&str; 2] = ["/usr/lib/jvm", "/usr/lib64/jvm"];

pub const NODE_OPTIONS: &str = "NODE_OPTIONS";
pub const NODE_OPENSSL_STORE: &str = "--use-openssl-ca";
pub const NODE_BUILT_IN_STORE: &str = "--use-bundled-ca";
pub const NODE_SYSTEM_STORE: &str = "--use-system-ca";
pub const NODE_SYSTEM_VARIABLE: &str = "NODE_USE_SYSTEM_CA";

/// containerd's `config_path` from version 2, unless `mirrors` is set. Source: `plugins/cri/images/plugin.go`.
pub const CONTAINERD_HOSTS: [&str; 2] = ["/etc/containerd/certs.d", "/etc/docker/certs.d"];
/// Only the binary of containerd 2 holds this text.
pub const CONTAINERD_2_MARK: &str = "github.com/containerd/containerd/v2/";

const FALSE: &[&str] = &["false", "no", "off", "0"];

/// Source: `crypto/x509/x509_def.c` and `by_dir.c` in openssl/openssl.
const OPENSSL: TrustRules = TrustRules {
    runtime: Runtime::OpenSsl,
    name: "OpenSSL",
    programs: &["openssl"],
    library: Some("libssl.so"),
    default: DefaultStore::OpenSsl,
    bundle: &["SSL_CERT_FILE"],
    folders: &["SSL_CERT_DIR"],
    folder_kind: SourceKind::HashedFolder,
    extra: &[],
    bad_bundle: SKIPS_FILE,
    bad_extra: SKIPS_FILE,
    takes_empty_value: true,
    overruled: &[],
    unchecked: &[],
    tool: None,
    loads_once: false,
    needs_root: true,
    tries_each_issuer: false,
    registries: None,
};

/// The base of the other rows.
const PLAIN: TrustRules = TrustRules { programs: &[], library: None, takes_empty_value: false, ..OPENSSL };

/// Source: `crypto/x509/root.go` and `root_unix.go` in golang/go.
const GO: TrustRules = TrustRules {
    runtime: Runtime::Go,
    name: "Go",
    programs: &["kubeadm", "helm", "go"],
    default: DefaultStore::Go,
    folder_kind: SourceKind::Folder,
    bad_bundle: BadBundle { damaged: Reaction::SkipsCertificate, ..SKIPS_FILE },
    bad_extra: BadBundle { damaged: Reaction::SkipsCertificate, ..SKIPS_FILE },
    loads_once: true,
    needs_root: false,
    tries_each_issuer: true,
    ..PLAIN
};

/// Source: `gnutls_certificate_set_x509_system_trust`, as Debian 12's wget and apt use it.
const GNUTLS: TrustRules = TrustRules {
    runtime: Runtime::GnuTls,
    name: "GnuTLS",
    library: Some("libgnutls.so"),
    default: DefaultStore::GnuTls,
    bundle: &[],
    folders: &[],
    folder_kind: SourceKind::Folder,
    needs_root: false,
    ..PLAIN
};

/// Source: `ssl.get_default_verify_paths` in Python's manual. Each new context reads the store again.
const PYTHON: TrustRules =
    TrustRules { runtime: Runtime::Python, name: "Python", programs: &["python3"], takes_empty_value: true, ..PLAIN };

/// Source: `sessions.py` and `certs.py` in psf/requests.
const REQUESTS: TrustRules = TrustRules {
    runtime: Runtime::Requests,
    name: "Python's requests",
    default: DefaultStore::Certifi,
    bundle: &["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"],
    folders: &[],
    bad_bundle: FAILS,
    ..PLAIN
};

/// Source: `cli/index_command.py` in pypa/pip. The variables of requests win over pip's own settings.
const PIP: TrustRules = TrustRules {
    runtime: Runtime::Pip,
    name: "pip",
    programs: &["pip3", "pip"],
    default: DefaultStore::Pip,
    bundle: &["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "--cert", "PIP_CERT", "cert"],
    tool: Some(Tool::Pip),
    ..REQUESTS
};

/// Source: `doc/api/cli.md` in nodejs/node.
const NODE: TrustRules = TrustRules {
    runtime: Runtime::Node,
    name: "Node",
    programs: &["node", "nodejs"],
    default: DefaultStore::Node,
    bundle: &[],
    folders: &[],
    extra: &["NODE_EXTRA_CA_CERTS"],
    bad_extra: STOPS_READING,
    unchecked: &[("NODE_TLS_REJECT_UNAUTHORIZED", &["0"])],
    loads_once: true,
    ..PLAIN
};

/// Source: `cafile` in npm's `config` manual. npm hands it to Node as `ca`, which replaces all other roots.
const NPM: TrustRules = TrustRules {
    runtime: Runtime::Npm,
    name: "npm",
    programs: &["npm"],
    bundle: &["--cafile", "npm_config_cafile", "NPM_CONFIG_CAFILE", "cafile"],
    overruled: &[("NODE_EXTRA_CA_CERTS", &["--cafile", "npm_config_cafile", "NPM_CONFIG_CAFILE", "cafile"])],
    bad_bundle: BadBundle { missing: Reaction::FallsBack, empty: Reaction::SkipsFile, damaged: Reaction::Varies },
    unchecked: &[("strict-ssl", &["false"])],
    tool: Some(Tool::Npm),
    ..NODE
};

/// Source: `sun/security/ssl/TrustStoreManager.java` in openjdk/jdk. The default `SSLContext` is made only once.
const JAVA: TrustRules = TrustRules {
    runtime: Runtime::Java,
    name: "Java",
    programs: &["java"],
    library: Some("libjvm.so"),
    default: DefaultStore::Java,
    bundle: &[],
    folders: &[],
    loads_once: true,
    needs_root: false,
    tries_each_issuer: true,
    ..PLAIN
};

/// Source: `cacertpaths` in curl's `src/tool_operate.c`.
const CURL: TrustRules = TrustRules {
    runtime: Runtime::Curl,
    name: "curl",
    programs: &["curl"],
    default: DefaultStore::Libcurl,
    bundle: &["--cacert", "cacert", "CURL_CA_BUNDLE", "SSL_CERT_FILE"],
    folders: &["--capath", "capath", "SSL_CERT_DIR"],
    overruled: &[
        ("CURL_CA_BUNDLE", &["--capath", "capath"]),
        ("SSL_CERT_FILE", &["--capath", "capath"]),
        ("SSL_CERT_DIR", &["--cacert", "cacert", "CURL_CA_BUNDLE"]),
    ],
    bad_bundle: FAILS,
    tool: Some(Tool::Curl),
    needs_root: false,
    ..PLAIN
};

/// Before 8.3, curl ignores `SSL_CERT_FILE` if `SSL_CERT_DIR` is set too.
pub const OLD_CURL: TrustRules = TrustRules { bundle: &["--cacert", "cacert", "CURL_CA_BUNDLE"], ..CURL };
/// The file of such a curl holds one of these texts.
pub const OLD_CURL_BANNERS: [&str; 4] = ["curl 7.", "curl 8.0.", "curl 8.1.", "curl 8.2."];

/// Source: git-config(1). libcurl itself reads no variable.
const GIT: TrustRules = TrustRules {
    runtime: Runtime::Git,
    name: "git",
    programs: &["git"],
    bundle: &["GIT_SSL_CAINFO", "http.sslCAInfo"],
    folders: &["GIT_SSL_CAPATH", "http.sslCAPath"],
    overruled: &[],
    unchecked: &[("GIT_SSL_NO_VERIFY", &[]), ("http.sslVerify", FALSE)],
    takes_empty_value: true,
    tool: Some(Tool::Git),
    ..CURL
};

/// Debian builds git with a libcurl that uses GnuTLS.
pub const GIT_WITH_GNUTLS: TrustRules = TrustRules {
    folder_kind: SourceKind::Folder,
    bad_bundle: BadBundle { empty: Reaction::SkipsFile, ..FAILS },
    ..GIT
};

/// Source: `sslcacert` in dnf.conf(5).
const DNF: TrustRules = TrustRules {
    runtime: Runtime::Dnf,
    name: "dnf",
    programs: &["dnf"],
    bundle: &["sslcacert"],
    folders: &[],
    overruled: &[],
    tool: Some(Tool::Dnf),
    ..CURL
};

/// Source: `ssl_init` in wget's `src/gnutls.c`. A wget that is built with OpenSSL has OpenSSL's default store.
const WGET: TrustRules = TrustRules {
    runtime: Runtime::Wget,
    name: "wget",
    programs: &["wget"],
    library: None,
    folders: &["--ca-directory", "ca_directory"],
    extra: &["--ca-certificate", "ca_certificate"],
    bad_bundle: BadBundle { missing: Reaction::FallsBack, empty: Reaction::FallsBack, damaged: Reaction::FallsBack },
    unchecked: &[("check_certificate", FALSE)],
    tool: Some(Tool::Wget),
    ..GNUTLS
};

/// wget reads this folder if the system's bundle gives it no certificate.
pub const WGET_FOLDER: &str = "/etc/ssl/certs";

/// Source: apt-transport-https(1).
const APT: TrustRules = TrustRules {
    runtime: Runtime::Apt,
    name: "apt",
    programs: &["apt-get"],
    library: None,
    bundle: &["Acquire::https::CAInfo"],
    unchecked: &[("Acquire::https::Verify-Peer", FALSE)],
    tool: Some(Tool::Apt),
    ..GNUTLS
};

/// Source: `OpenSslCachedSystemStoreProvider.cs` in dotnet/runtime. It looks for changes every 5 seconds.
const DOTNET: TrustRules = TrustRules {
    runtime: Runtime::DotNet,
    name: ".NET",
    programs: &["dotnet"],
    library: Some("libcoreclr.so"),
    bad_bundle: STOPS_READING,
    bad_extra: STOPS_READING,
    folder_kind: SourceKind::Folder,
    ..PLAIN
};

/// Source: `core/remotes/docker/config/hosts.go` in containerd/containerd.
const CONTAINERD: TrustRules = TrustRules {
    runtime: Runtime::Containerd,
    name: "containerd",
    programs: &["containerd"],
    registries: Some(RegistryTrust::HostsToml { config: "/etc/containerd/config.toml" }),
    ..GO
};

/// Source: `newTLSConfig` in moby's `registry/registry.go`, which reads the folder for each pull.
const DOCKER: TrustRules = TrustRules {
    runtime: Runtime::Docker,
    name: "Docker",
    programs: &["dockerd"],
    registries: Some(RegistryTrust::Folders(&["/etc/docker/certs.d"])),
    ..GO
};

/// Source: `dockerCertDir` in containers/image's `docker/docker_client.go`, which is called for each pull.
const CRIO: TrustRules = TrustRules {
    runtime: Runtime::CriO,
    name: "CRI-O",
    programs: &["crio"],
    registries: Some(RegistryTrust::Folders(&["/etc/containers/certs.d", "/etc/docker/certs.d"])),
    ..GO
};

/// Source: `private-registry.md` in k3s-io/docs.
const K3S: TrustRules = TrustRules {
    runtime: Runtime::K3s,
    name: "K3s",
    programs: &["k3s*"],
    registries: Some(RegistryTrust::Yaml("/etc/rancher/k3s/registries.yaml")),
    ..GO
};

/// Source: `private_registry.md` in rancher/rke2-docs.
const RKE2: TrustRules = TrustRules {
    runtime: Runtime::Rke2,
    name: "RKE2",
    programs: &["rke2*"],
    registries: Some(RegistryTrust::Yaml("/etc/rancher/rke2/registries.yaml")),
    ..GO
};

/// The libraries come last, because a runtime's own library says more than the TLS library that it loads.
pub const TRUST_RULES: [&TrustRules; 20] = [
    &CONTAINERD,
    &DOCKER,
    &CRIO,
    &K3S,
    &RKE2,
    &GO,
    &CURL,
    &WGET,
    &GIT,
    &APT,
    &DNF,
    &PYTHON,
    &REQUESTS,
    &PIP,
    &NODE,
    &NPM,
    &JAVA,
    &DOTNET,
    &OPENSSL,
    &GNUTLS,
];

impl TrustRules {
    /// Every setting that names a file or a folder, or turns checking off.
    pub fn settings(&self) -> impl Iterator<Item = &'static str> {
        let paths = self.bundle.iter().chain(self.folders).chain(self.extra).copied();
        paths.chain(self.unchecked.iter().map(|(name, _)| *name))
    }

    /// Whether the program's arguments may change its store.
    pub fn has_options(&self) -> bool {
        matches!(self.default, DefaultStore::Java | DefaultStore::Node)
            || self.settings().any(|name| name.starts_with('-'))
    }

    /// Whether this variable may change the program's store.
    pub fn reads(&self, variable: &str) -> bool {
        let of_openssl = OPENSSL.settings().any(|name| name == variable);
        let is_further = match self.default {
            DefaultStore::Java => JAVA_OPTION_ORDER.contains(&variable),
            DefaultStore::Node => of_openssl || [NODE_OPTIONS, NODE_SYSTEM_VARIABLE].contains(&variable),
            DefaultStore::Pip => of_openssl,
            _ => false,
        };
        let redirects = Redirect::of(self.runtime).any(|redirect| redirect.name == variable);
        is_further || redirects || self.settings().any(|name| name == variable)
    }

    fn is_called(&self, name: &str) -> bool {
        Program { names: self.programs, ..Program::UNKNOWN }.is_called(name)
    }
}

impl Runtime {
    pub fn rules(self) -> &'static TrustRules {
        TRUST_RULES.into_iter().find(|rules| rules.runtime == self).unwrap_or(&OPENSSL)
    }

    /// The runtime's name in a sentence.
    pub fn name(self) -> &'static str {
        self.rules().name
    }

    /// Whether a process must restart to see a change to its store.
    pub fn loads_once(self) -> bool {
        self.rules().loads_once
    }

    /// The runtime of the program with this file name and this client.
    pub fn of(name: &str, client: Option<Client>) -> Option<Self> {
        let named = TRUST_RULES.into_iter().find(|rules| rules.is_called(name));
        let Some(client) = client.or(program(name).client) else { return named.map(|rules| rules.runtime) };
        let runtime = client.trust()?;
        if runtime == Self::Go
            && let Some(rules) = named.filter(|rules| rules.default == DefaultStore::Go)
        {
            return Some(rules.runtime);
        }
        Some(runtime)
    }

    /// The runtime of a container runtime that runs in this unit. A supervisor's containerd has the supervisor's files.
    pub fn in_unit(self, unit: Option<&str>) -> Self {
        let owner = unit.and_then(super::units::unit).and_then(|unit| Self::of(unit.program, None));
        match owner {
            Some(owner @ (Self::K3s | Self::Rke2)) if self == Self::Containerd => owner,
            _ => self,
        }
    }
}

/// Whether the program is a part of the cluster that dials only the cluster itself, as far as is known.
pub fn stays_in_cluster(name: &str) -> bool {
    let program = program(name);
    if program.pulls_images() || program.role == ProgramRole::Installer {
        return false;
    }
    let is_helper = program.client == Some(Client::GO) && program.tool != Some(Tool::Kubeconfig);
    is_helper || matches!(program.role, ProgramRole::NodeAgent | ProgramRole::DnsForwarder | ProgramRole::Sidecar)
}
