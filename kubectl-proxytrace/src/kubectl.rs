//! Runs kubectl for every call to the API server, so that each kubeconfig and login plugin works as it does there.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use anyhow::{Result, anyhow, bail};
use proxytrace_core::{event::Overrides, proxy::login::MASK};

/// Defines [`Kubectl`], with one field for each flag that is passed on to kubectl.
macro_rules! flags {
    ($($(#[$extra:meta])* $field:ident = $name:literal,)*) => {
        #[derive(Clone, clap::Args)]
        #[command(next_help_heading = "Passed to kubectl")]
        pub struct Kubectl {
            $(#[arg(long = $name, global = true)] $(#[$extra])* $field: Vec<String>,)*
        }

        impl Kubectl {
            fn flags(&self) -> Vec<String> {
                let mut flags = Vec::new();
                $(flags.extend(self.$field.iter().map(|value| format!("--{}={value}", $name)));)*
                flags
            }
        }
    };
}

flags! {
    #[arg(short = 'n')]
    namespace = "namespace",
    kubeconfig = "kubeconfig",
    context = "context",
    cluster = "cluster",
    user = "user",
    #[arg(short = 's')]
    server = "server",
    token = "token",
    as_user = "as",
    as_group = "as-group",
    as_uid = "as-uid",
    certificate_authority = "certificate-authority",
    client_certificate = "client-certificate",
    client_key = "client-key",
    tls_server_name = "tls-server-name",
    request_timeout = "request-timeout",
    cache_dir = "cache-dir",
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure = "insecure-skip-tls-verify",
}

impl Kubectl {
    pub fn chosen_namespace(&self) -> Option<&str> {
        self.namespace.last().map(String::as_str)
    }

    pub fn chosen_context(&self) -> Option<&str> {
        self.context.last().map(String::as_str)
    }

    pub fn chosen_cluster(&self) -> Option<&str> {
        self.cluster.last().map(String::as_str)
    }

    pub fn chosen_server(&self) -> Option<&str> {
        self.server.last().map(String::as_str)
    }

    /// Adds the flags without which a printed command would change another cluster.
    pub fn add_to(&self, overrides: Overrides) -> Overrides {
        let names = ["--kubeconfig=", "--context=", "--cluster=", "--user=", "--server="];
        let has_login = |flag: &str| flag.contains("://") && flag.contains('@');
        let mut flags = self.flags();
        flags.retain(|flag| names.iter().any(|name| flag.starts_with(name)) && !has_login(flag));
        Overrides { kubectl_flags: flags, ..overrides }
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: vec![namespace.to_owned()], ..self.clone() }
    }

    /// `--server` makes kubectl forget the kubeconfig's name for the certificate, so that is given again.
    pub fn at_server(&self, server: &str, name_in_certificate: Option<&str>) -> Self {
        let mut kubectl = Self { server: vec![server.to_owned()], ..self.clone() };
        if self.server.is_empty() && self.tls_server_name.is_empty() {
            kubectl.tls_server_name.extend(name_in_certificate.map(str::to_owned));
        }
        kubectl
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("kubectl");
        command.args(arguments).args(self.flags()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Ctrl-C must not kill the kubectl that removes the pods, or one half-way through creating one.
        #[cfg(unix)]
        if matches!(arguments.first(), Some(&"create" | &"delete")) {
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
        }
        command
    }

    pub fn run(&self, arguments: &[&str], input: &str) -> Result<String> {
        Self::output(self.command(arguments), input)
    }

    /// Fetches an object such as `pod/web`, as JSON.
    pub fn get(&self, namespace: &str, object: &str) -> Result<String> {
        self.in_namespace(namespace).run(&["get", "--output=json", object], "")
    }

    fn output(mut command: Command, input: &str) -> Result<String> {
        let mut child =
            command.spawn().map_err(|error| anyhow!("cannot run kubectl: {error}\nhelp: put it on your PATH"))?;
        // If kubectl has gone already, its own error says more than a broken pipe.
        if let Some(mut stdin) = child.stdin.take() {
            let _ = stdin.write_all(input.as_bytes());
        }
        let output = child.wait_with_output()?;
        if !output.status.success() {
            bail!("{}", error_message(&output.stderr));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// The last line of kubectl's stderr, which holds its error. It may quote a URL of the kubeconfig with its password.
pub fn error_message(stderr: &[u8]) -> String {
    let stderr = String::from_utf8_lossy(stderr);
    let line = stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("kubectl failed");
    let Some((start, rest)) = line.split_once("://") else { return line.to_owned() };
    let Some((_, after_login)) = rest.rsplit_once('@') else { return line.to_owned() };
    // What follows the URL may quote a piece of the password.
    format!("{start}://{MASK}@{}", after_login.split(' ').next().unwrap_or_default())
}

pub fn is_absent(error: &anyhow::Error) -> bool {
    error.to_string().contains("(NotFound)")
}
