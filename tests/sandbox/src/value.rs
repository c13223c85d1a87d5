//! Reading Kubernetes objects that are held as JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

/// Accessors that treat a missing field as empty.
pub(crate) trait Fields {
    /// The string at a JSON pointer.
    fn text(&self, pointer: &str) -> &str;
    /// The list at a JSON pointer.
    fn items(&self, pointer: &str) -> &[Value];
    fn annotation(&self, key: &str) -> Option<&str>;
    fn label(&self, key: &str) -> Option<&str>;

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    fn is_terminating(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }

    /// The decoded value of a Secret's key, unless it is missing or empty.
    fn secret(&self, key: &str) -> Option<String> {
        let bytes = BASE64_STANDARD.decode(self.text(&format!("/data/{key}"))).ok()?;
        String::from_utf8(bytes).ok().filter(|value| !value.is_empty())
    }

    fn is_ready(&self) -> bool {
        self.items("/status/conditions")
            .iter()
            .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
    }
}

impl Fields for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }
}
