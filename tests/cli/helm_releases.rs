//! Charts that look up live objects, generate values, or were installed by Helm.
