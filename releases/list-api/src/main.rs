//! Prints a crate's public items and Cargo features as sorted lines. `scripts/list-api` runs it.
//!
//! A change that could break a user's code takes a line away. An addition only adds lines, and a
//! move between private modules or `impl` blocks changes none.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use public_api::PublicItem;
use public_api::tokens::Token;
use rustdoc_types::{Attribute, Crate, Id, Item, ItemEnum, StructKind, VariantKind};
use serde_json::Value;

/// No caller can rely on these. A type's fields may do the work of its `Drop`, and stable Rust cannot
/// name the others.
const IGNORED_TRAITS: [&str; 4] = ["Drop", "Freeze", "StructuralPartialEq", "UnsafeUnpin"];

fn main() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    let [package, metadata, doc_folder] = args.as_slice() else {
        bail!("usage: list-api PACKAGE CARGO_METADATA_FILE RUSTDOC_FOLDER");
    };
    let mut lines = items(&format!("{doc_folder}/{}.json", package.replace('-', "_")))?;
    lines.extend(features(package, metadata)?);
    for line in lines {
        println!("{line}");
    }
    Ok(())
}

fn features(package: &str, metadata_path: &str) -> Result<Vec<String>> {
    let metadata: Value = serde_json::from_slice(&fs::read(metadata_path)?)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let package = packages
        .find(|it| it["name"] == package)
        .context("no such package")?;
    let features: BTreeMap<String, Vec<String>> =
        serde_json::from_value(package["features"].clone())?;
    let mut lines = Vec::new();
    for (name, enabled) in features {
        match name.as_str() {
            "default" => lines.extend(enabled.iter().map(|it| format!("default feature {it}"))),
            "fuzzing" => {}
            _ => lines.push(format!("feature {name}")),
        }
    }
    Ok(lines)
}

fn items(path: &str) -> Result<BTreeSet<String>> {
    let json = fs::read(path).with_context(|| format!("cannot read {path}"))?;
    let krate: Crate = serde_json::from_slice(&json).context("cannot read this Rust's JSON")?;
    let api = public_api::Builder::from_rustdoc_json(path)
        .omit_blanket_impls(true)
        .build()?;

    let module = |item: &PublicItem| Some(item.to_string().strip_prefix("pub mod ")?.to_owned());
    let public_modules = api.items().filter_map(module).collect();
    let mut trait_impls = HashSet::new();
    for item in krate.index.values() {
        if matches!(&item.inner, ItemEnum::Impl(block) if block.trait_.is_some()) {
            trait_impls.insert(item.id);
        }
    }

    let mut lines = BTreeSet::new();
    for public in api.items() {
        let item = &krate.index[&public.id()];
        let is_in_trait_impl = public
            .parent_id()
            .is_some_and(|id| trait_impls.contains(&id));
        if !is_promise(item, is_in_trait_impl) {
            continue;
        }
        let line = render(public, &public_modules);
        if let Some(members) = closed_members(item, &krate) {
            lines.insert(format!("{line} has just [{}]", members.join(", ")));
        }
        lines.insert(line);
    }
    Ok(lines)
}

fn is_promise(item: &Item, is_in_trait_impl: bool) -> bool {
    match &item.inner {
        ItemEnum::Impl(block) => match &block.trait_ {
            Some(path) => {
                let name = path.path.rsplit("::").next().unwrap_or_default();
                !block.is_negative && !IGNORED_TRAITS.contains(&name)
            }
            // With no parameters, the block says nothing that the lines of its methods do not.
            None => block
                .generics
                .params
                .iter()
                .any(|it| !it.name.starts_with('\'')),
        },
        // The trait fixes the signatures of its methods.
        ItemEnum::Function(_) => !is_in_trait_impl,
        _ => true,
    }
}

/// The variants that a `match` must cover, the fields that a literal must give, or the methods that
/// an `impl` must have. One more of these breaks a user's code.
fn closed_members<'a>(item: &Item, krate: &'a Crate) -> Option<Vec<&'a str>> {
    if item.attrs.contains(&Attribute::NonExhaustive) {
        return None;
    }
    let ids: &[Id] = match &item.inner {
        ItemEnum::Enum(it) => &it.variants,
        ItemEnum::Trait(it) => &it.items,
        ItemEnum::Struct(it) => match &it.kind {
            StructKind::Unit => &[],
            StructKind::Plain {
                fields,
                has_stripped_fields: false,
            } => fields,
            _ => return None,
        },
        ItemEnum::Variant(it) => match &it.kind {
            VariantKind::Struct { fields, .. } => fields,
            _ => return None,
        },
        _ => return None,
    };
    let has_default =
        |member: &Item| matches!(&member.inner, ItemEnum::Function(it) if it.has_body);
    let members = ids.iter().map(|id| &krate.index[id]);
    let mut names: Vec<_> = members.filter(|it| !has_default(it)).map(name).collect();
    names.sort_unstable();
    Some(names)
}

fn name(item: &Item) -> &str {
    item.name.as_deref().unwrap_or_default()
}

/// The item's declaration, without the details that may change unseen by a user.
fn render(item: &PublicItem, public_modules: &HashSet<String>) -> String {
    let tokens: Vec<&Token> = item.tokens().collect();
    let mut rest = tokens.as_slice();
    let mut line = String::new();
    let mut is_in_signature = false;
    loop {
        let mut modules = Vec::new();
        while let [Token::Identifier(module), Token::Symbol(symbol), after @ ..] = rest
            && symbol == "::"
        {
            modules.push(module.as_str());
            rest = after;
        }
        line += &stable_prefix(&modules, public_modules);
        match rest.split_off_first() {
            // One `impl` block may name a lifetime that another leaves out.
            Some(Token::Lifetime(name)) if !is_in_signature && name != "'static" => line += "'_",
            Some(token) => {
                is_in_signature |= matches!(token, Token::Function(_));
                line += token.text();
            }
            None => {
                return line
                    .replace("impl<'_>", "impl")
                    .replace("impl<'_, ", "impl<");
            }
        }
    }
}

/// Rustdoc names another crate's type by where it is defined, which may be a private module. So such
/// a path keeps only its crate, and in the standard library its top module too.
fn stable_prefix(modules: &[&str], public_modules: &HashSet<String>) -> String {
    let path = modules.join("::");
    match modules {
        [] => String::new(),
        ["core" | "alloc" | "std", module, ..] => format!("std::{module}::"),
        _ if public_modules.contains(&path) => format!("{path}::"),
        [krate, ..] => format!("{krate}::"),
    }
}
