//! The table of distributions. Each name is a file here.

use super::distribution::{Distribution, Manager};

macro_rules! distributions {
    ($($file:ident,)*) => {
        $(mod $file;)*

        /// The node's distribution is the first of these whose mark is found.
        pub const DISTRIBUTIONS: &[&Distribution] = &[$(&$file::DISTRIBUTION,)*];
    };
}

distributions! {
    k3s,
    rke2,
    microk8s,
    canonical,
    k0s,
    kind,
    minikube,
    openshift,
    bottlerocket,
    talos,
    eks,
    aks,
    gke,
    kubespray,
    kubeadm,
}

/// The distribution of this name. Any other node is taken for one that kubeadm built.
pub fn distribution(name: Option<&str>) -> &'static Distribution {
    let named = DISTRIBUTIONS.iter().find(|distribution| Some(distribution.name) == name);
    named.copied().unwrap_or(&kubeadm::DISTRIBUTION)
}

/// The tools with which distributions render a node's settings.
pub fn managers() -> impl Iterator<Item = &'static Manager> {
    DISTRIBUTIONS.iter().filter_map(|distribution| distribution.manager.as_ref())
}

#[cfg(test)]
mod tests {
    use ipnet::IpNet;

    use super::*;

    #[test]
    fn every_default_range_is_one() {
        for distribution in DISTRIBUTIONS {
            for range in distribution.default_pod_range.into_iter().chain([distribution.default_service_range]) {
                assert!(range.parse::<IpNet>().is_ok(), "{}: {range}", distribution.name);
            }
        }
    }
}
