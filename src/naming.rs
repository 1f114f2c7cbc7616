//! Naming a profile's frames after the run.

use crate::profile::{Frame, Module, Symbol};
use crate::{Profile, stack};

impl Profile {
    /// Names frames after the run, as `heapline --binary` does for a stripped program.
    ///
    /// `look_up` gives the functions at a frame, innermost first, or none to leave it as it is.
    /// Frames that turn out to be heapline's own are cut from the stacks.
    pub fn name_frames(&mut self, mut look_up: impl FnMut(&Module, &Frame) -> Vec<Symbol>) {
        let name = |frame: &mut Frame| {
            let symbols = look_up(&self.modules[frame.module? as usize], frame);
            frame.symbols = Some(symbols).filter(|symbols| !symbols.is_empty())?;
            stack::trim_hook(frame).then_some(())
        };
        let had_hook: Vec<_> = self.frames.iter_mut().map(name).collect();
        for site in &mut self.sites {
            let is_hook = |&frame: &u32| had_hook[frame as usize].is_some();
            if let Some(last) = site.stack.iter().rposition(is_hook) {
                let is_only_hook = self.frames[site.stack[last] as usize].symbols.is_empty();
                site.stack.drain(..last + usize::from(is_only_hook));
            }
        }
    }
}
