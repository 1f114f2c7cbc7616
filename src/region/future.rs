//! A region that follows a future from poll to poll and from thread to thread.

use std::pin::Pin;
use std::task::{self, Poll};

use super::Region;
use crate::hook::context::{self, Context};

/// Puts any future in a region.
pub trait InRegion: Future + Sized {
    /// Enters `region` for each poll of this future, and for its drop.
    ///
    /// `region` is a [`Region`], or a name, which nests under the region that is current now.
    ///
    /// ```
    /// use heapline::InRegion;
    /// # async fn handle() {}
    /// # #[tokio::main] async fn main() {
    /// tokio::spawn(handle().in_region("request"));
    /// # }
    /// ```
    fn in_region(self, region: impl Into<Region>) -> RegionFuture<Self> {
        let Region { id, origin } = region.into();
        RegionFuture {
            future: Some(self),
            context: Context::of_future(id, origin),
        }
    }
}

impl<F: Future> InRegion for F {}

pin_project_lite::pin_project! {
    /// A future in a region; see [`InRegion`].
    #[must_use = "a future does nothing until it is awaited or spawned"]
    pub struct RegionFuture<F> {
        // It is `None` only during the drop.
        #[pin]
        future: Option<F>,
        context: Context,
    }

    impl<F> PinnedDrop for RegionFuture<F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            context::resume(this.context, || this.future.set(None));
        }
    }
}

impl<F: Future> Future for RegionFuture<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        context::resume(this.context, || {
            this.future
                .as_pin_mut()
                .map_or(Poll::Pending, |future| future.poll(task))
        })
    }
}
