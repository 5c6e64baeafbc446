//! A lab whose proxy inspects TLS or cuts tunnels. `lab/inspection.sh` starts those proxies, and
//! `lab/client/site.go` lists the origin's paths.

use crate::Node;

/// It inspects every host but `mirror.example.com`, and refuses `denied.outside.example` inside TLS.
pub const INSPECTING: &str = "http://proxy.corp.example:3130";
pub const INSPECTING_TLS_1_2: &str = "http://proxy.corp.example:3131";
/// It inspects, limits bodies to 1 MB, and drops `Upgrade`.
pub const LIMITING: &str = "http://proxy.corp.example:3132";
pub const LIMITING_TLS_1_2: &str = "http://proxy.corp.example:3135";
pub const RESETS_AFTER_HELLO: &str = "http://proxy.corp.example:3140";
pub const RESETS_AFTER_2_MB: &str = "http://proxy.corp.example:3141";
pub const CLOSES_AFTER_4_QUIET_SECONDS: &str = "http://proxy.corp.example:3142";
/// The inspecting proxy's authority, in a file on the node that no store reads.
pub const CORPORATE_CA: &str = "/root/corp-ca.crt";

#[derive(Clone, Copy, Debug)]
pub enum Tls {
    V1_2,
    V1_3,
}

impl Tls {
    pub const BOTH: [Self; 2] = [Self::V1_2, Self::V1_3];

    pub fn inspecting_proxy(self) -> &'static str {
        match self {
            Self::V1_2 => INSPECTING_TLS_1_2,
            Self::V1_3 => INSPECTING,
        }
    }
}

impl Node {
    /// A node with Debian's trust store, which has the origin's authority and lacks the proxy's.
    pub fn start_with_inspection() -> Self {
        let node = Self::start();
        node.outside(include_str!("../lab/inspection.sh"));
        node.write(CORPORATE_CA, node.outside("cat /dev/shm/corp.crt"));
        node.write("/usr/local/share/ca-certificates/public-root.crt", node.outside("cat /dev/shm/public.crt"));
        node.sh("mkdir -p /etc/ssl/certs/java /etc/ca-certificates/update.d
             echo mozilla/ISRG_Root_X1.crt >/etc/ca-certificates.conf
             update-ca-certificates");
        node
    }

    /// Makes Java's store, and has it follow the system's. Debian's own hook runs the same jar, through dpkg.
    pub fn add_java_store(&self) {
        self.write(
            "/etc/ca-certificates/update.d/jks-keystore",
            "#!/bin/sh\nexec java -jar /usr/share/ca-certificates-java/ca-certificates-java.jar\n",
        );
        self.sh("chmod +x /etc/ca-certificates/update.d/jks-keystore; update-ca-certificates --fresh");
    }

    /// From now on the gateway takes the node's direct connections to port 443, and inspects them.
    pub fn inspect_transparently(&self, version: Tls) {
        let port = match version {
            Tls::V1_2 => 3134,
            Tls::V1_3 => 3133,
        };
        self.outside(&format!(
            "nft 'add table ip inspection; flush table ip inspection
                  add chain ip inspection in {{ type nat hook prerouting priority -100; }}
                  add rule ip inspection in iifname gateway tcp dport 443 redirect to {port}'"
        ));
    }
}
