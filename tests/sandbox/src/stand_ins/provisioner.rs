//! A volume provisioner whose volumes hold nothing.

use serde_json::{Value, json};

use super::StandIn;
use crate::Sandbox;
use crate::control_plane::identities::PROVISIONER;
use crate::resource::Resource;
use crate::value::Fields;

const NAME: &str = "sandbox.toposync.dev/volumes";
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

const CLAIMS: Resource = Resource("v1", "persistentvolumeclaims");
const CLASSES: Resource = Resource("storage.k8s.io/v1", "storageclasses");
const VOLUMES: Resource = Resource("v1", "persistentvolumes");

impl Sandbox {
    /// Serves the StorageClasses of `sandbox.toposync.dev/volumes`, as the user `provisioner`.
    ///
    /// It honours `WaitForFirstConsumer` and the reclaim policy.
    pub fn volume_provisioner(&self) -> StandIn {
        let client = self.plane.client(PROVISIONER, PROVISIONER);
        let mirrors = [CLAIMS, CLASSES, VOLUMES].map(|resource| self.mirrors.of(resource));
        StandIn::spawn(PROVISIONER, &mirrors.clone(), move |pass| {
            let [claims, classes, volumes] = mirrors.each_ref().map(|mirror| mirror.objects());
            for claim in &claims {
                if let Some(class) = classes.iter().find(|class| is_due(claim, class)) {
                    pass.attempt(client.ensure(VOLUMES, &volume(claim, class)));
                }
            }
            for volume in volumes.iter().filter(|volume| is_spent(volume)) {
                pass.attempt(client.remove(VOLUMES, volume));
            }
        })
    }
}

fn is_due(claim: &Value, class: &Value) -> bool {
    class["provisioner"] == NAME
        && claim["spec"]["storageClassName"] == class.name()
        && claim.text("/spec/volumeName").is_empty()
        && !claim.is_terminating()
        && (class["volumeBindingMode"] != "WaitForFirstConsumer"
            || claim.annotation("volume.kubernetes.io/selected-node").is_some())
}

fn is_spent(volume: &Value) -> bool {
    volume.annotation(PROVISIONED_BY) == Some(NAME)
        && volume["status"]["phase"] == "Released"
        && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        && !volume.is_terminating()
}

fn volume(claim: &Value, class: &Value) -> Value {
    let name = format!("pvc-{}", claim.uid());
    json!({
        "metadata": { "name": name, "annotations": { PROVISIONED_BY: NAME } },
        "spec": {
            "storageClassName": class.name(),
            "persistentVolumeReclaimPolicy": class["reclaimPolicy"],
            "capacity": claim["spec"]["resources"]["requests"],
            "accessModes": claim["spec"]["accessModes"],
            "volumeMode": claim["spec"]["volumeMode"],
            "claimRef": {
                "namespace": claim.namespace(),
                "name": claim.name(),
                "uid": claim.uid(),
            },
            "csi": { "driver": "sandbox.toposync.dev", "volumeHandle": name },
        },
    })
}
