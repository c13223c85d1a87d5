//! What may be shown of the messages of Helm and Kustomize, which quote their input.

use serde_json::Value;

use super::Staged;
use crate::manifest::mask::Mask;

/// Under a key with one of these in its name, even a number or a plain word may be a secret.
const SECRET_KEYS: &[&str] = &["pass", "pw", "secret", "token", "key", "credential"];

impl Staged<'_> {
    /// A program's error or warnings, without the values of Secrets.
    pub(super) fn safe_message(&self, text: &str) -> String {
        Mask::of_values(self.secrets.iter().cloned()).hide(&self.workspace.without_root(text))
    }
}

pub(super) fn is_secret_key(key: &str) -> bool {
    SECRET_KEYS.iter().any(|word| key.to_lowercase().contains(word))
}

/// Any value may end up in a Secret. Plain words are let through, since messages consist of them.
pub(super) fn collect_secrets(value: &Value, is_secret: bool, secrets: &mut Vec<Vec<u8>>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, value)| {
            collect_secrets(value, is_secret || is_secret_key(key), secrets)
        }),
        Value::Array(items) => {
            items.iter().for_each(|item| collect_secrets(item, is_secret, secrets))
        }
        Value::String(text) if is_secret || !text.chars().all(|c| c.is_ascii_lowercase()) => {
            // Unquoted in a template, a value loses the characters that YAML takes for syntax.
            let bare = text.trim_matches(|c: char| c.is_ascii_punctuation());
            secrets.extend([text.as_bytes().to_vec(), bare.into()]);
        }
        Value::Number(number) if is_secret => secrets.push(number.to_string().into_bytes()),
        _ => {}
    }
}
