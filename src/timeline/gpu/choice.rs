//! Turns indices and UUIDs into GPUs.

use std::env;

use super::reader::Card;
use crate::{Error, ErrorKind};

/// The GPUs that CUDA would show this process.
pub(super) fn visible(mut cards: Vec<Card>) -> Result<Vec<Card>, Error> {
    cards.retain(|card| !card.forbidden);
    if cards.is_empty() {
        let reason = "this process has no permission to open any GPU";
        return Err(Error::new(ErrorKind::Gpu, reason));
    }
    let Some(list) = env::var_os("CUDA_VISIBLE_DEVICES") else {
        return Ok(cards);
    };
    let list = list.to_string_lossy();
    let mut chosen = Vec::new();
    // CUDA ignores everything from the first entry that names no GPU.
    for name in entries(&list) {
        let Some(card) = find(&cards, name) else {
            break;
        };
        if name.parse::<usize>().is_ok() && !numbered_as_in_cuda(&cards) {
            return Ok(cards);
        }
        add(&mut chosen, card);
    }
    if chosen.is_empty() {
        let reason = format!("CUDA_VISIBLE_DEVICES={list:?} hides every GPU");
        return Err(Error::new(ErrorKind::Gpu, reason));
    }
    Ok(chosen)
}

/// The GPUs that the user named.
pub(super) fn only(cards: &[Card], names: &[String]) -> Result<Vec<Card>, Error> {
    let refuse = |cause: String| {
        let numbered = cards.iter().enumerate();
        let known: Vec<_> = numbered
            .map(|(index, card)| format!("{index} ({})", card.uuid))
            .collect();
        let message = format!("{cause}: choose from {}", known.join(", "));
        Error::new(ErrorKind::Setting, message)
    };
    let mut chosen = Vec::new();
    let names = names.iter().flat_map(|list| entries(list));
    for name in names.filter(|name| !name.is_empty()) {
        let card = find(cards, name);
        let card = card.ok_or_else(|| refuse(format!("{name:?} does not name one GPU")))?;
        add(&mut chosen, card);
    }
    if chosen.is_empty() {
        return Err(refuse("the list of GPUs is empty".into()));
    }
    Ok(chosen)
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim)
}

fn add(chosen: &mut Vec<Card>, card: Card) {
    if chosen.iter().all(|earlier| earlier.uuid != card.uuid) {
        chosen.push(card);
    }
}

/// The one GPU that `name` stands for. Digits alone are an index, and never part of a UUID.
fn find(cards: &[Card], name: &str) -> Option<Card> {
    if let Ok(index) = name.parse::<usize>() {
        return cards.get(index).cloned();
    }
    if name.starts_with("MIG-") {
        return Card::instance(name);
    }
    let digits = |uuid: &str| uuid.to_ascii_lowercase().replacen("gpu-", "", 1);
    let start = Some(digits(name)).filter(|start| !start.is_empty())?;
    let mut found = cards
        .iter()
        .filter(|it| digits(&it.uuid).starts_with(&start));
    found.next().filter(|_| found.next().is_none()).cloned()
}

/// NVML numbers GPUs by PCI address. CUDA puts the fastest model first, and goes by address only
/// among equals or when told to. Asking CUDA would start it in a program that may yet fork.
fn numbered_as_in_cuda(cards: &[Card]) -> bool {
    let models: Vec<_> = cards.iter().flat_map(|card| &card.name).collect();
    env::var_os("CUDA_DEVICE_ORDER").is_some_and(|order| order == "PCI_BUS_ID")
        || models.windows(2).all(|pair| pair[0] == pair[1])
}
