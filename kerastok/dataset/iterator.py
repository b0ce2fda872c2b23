"""A `tf.data.Dataset` that a Python loop reads without running an op.

An op takes longer to fetch a batch of short blocks than it takes to read that batch from its file.
So an iterator only counts its place, and makes its tensors from NumPy's arrays. When a graph or a
checkpoint asks for its state, it becomes TensorFlow's own iterator, at that place and for good.
"""

import threading
from collections.abc import Callable
from typing import Any, Protocol

import tensorflow as tf
from tensorflow.python.data.ops.dataset_ops import UnaryUnchangedStructureDataset
from tensorflow.python.data.ops.iterator_ops import OwnedIterator


class Batches(Protocol):
    """The same elements in two ways. Each follows from its epoch and its number."""

    def __len__(self) -> int: ...

    def in_graph(self, epoch: tf.Tensor, first: tf.Tensor) -> tf.data.Dataset: ...

    def in_python(self, epoch: int) -> Callable[[int], Any]: ...


class EpochDataset(UnaryUnchangedStructureDataset):
    """Each iterator takes the one element of `epochs` anew, and gives that epoch's batches."""

    def __init__(self, epochs: tf.data.Dataset, batches: Batches, options: tf.data.Options) -> None:
        self.epochs, self.batches = epochs, batches
        dataset = epochs.flat_map(lambda epoch: batches.in_graph(epoch, tf.constant(0, tf.int64)))
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(len(batches)))
        dataset = dataset.with_options(options)
        super().__init__(dataset, dataset._variant_tensor)

    def __iter__(self) -> tf.data.Iterator:
        if tf.executing_eagerly() and len(self.batches):
            return _Iterator(self)
        return iter(_untuned(self))

    def reduce(self, *arguments: Any, **options: Any) -> Any:
        return _untuned(self).reduce(*arguments, **options)


def _untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Batches are made ahead already. Tuning would add a thread that hands over each element.

    Options pass on to the datasets that a user builds on one, so these are set only at its end.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


class _Iterator(OwnedIterator):
    _batch: Callable[[int], Any] | None = None  # None once the iterator is TensorFlow's own

    def __init__(self, dataset: EpochDataset) -> None:
        self._source, self._element_spec = dataset, dataset.element_spec
        self._epochs = iter(_untuned(dataset.epochs))
        self._epoch = next(self._epochs)
        self._batch = dataset.batches.in_python(int(self._epoch))
        self._taken, self._count, self._lock = 0, len(dataset.batches), threading.Lock()

    def __next__(self) -> Any:
        with self._lock:
            if self._batch and tf.executing_eagerly():
                if self._taken == self._count:
                    raise StopIteration
                batch = self._batch(self._taken)
                self._taken += 1
                return batch
        return super().__next__()

    def __getattr__(self, name: str) -> Any:
        """All other uses of an iterator need an attribute that `OwnedIterator.__init__` sets."""
        if name.startswith("_") and not name.startswith(("__", "_self_")) and self._batch:
            with self._lock, tf.init_scope():
                if self._batch is not None:
                    self.__dict__ |= vars(self._own_iterator()) | {"_batch": None}
        return object.__getattribute__(self, name)

    def _own_iterator(self) -> OwnedIterator:
        """One whose saved state holds the whole place, so that any other can be restored from it.

        The state holds an element of `flat_map` only once that is begun. So this dataset has one
        batch too many at its start, which is taken here.
        """
        batches, place = self._source.batches, (self._epoch, tf.constant(self._taken, tf.int64))

        def from_place(_: tf.Tensor, place: tuple[tf.Tensor, tf.Tensor]) -> tf.data.Dataset:
            spare = batches.in_graph(place[0], tf.minimum(place[1], len(batches) - 1)).take(1)
            return spare.concatenate(batches.in_graph(*place))

        # With `epochs` in it, the state also says which epochs come later. But starting it draws
        # one of those, and that is undone.
        places = tf.data.Dataset.zip(self._source.epochs, tf.data.Dataset.from_tensors(place))
        before = self._epochs._serialize_to_tensors()
        iterator = iter(_untuned(places.flat_map(from_place)))
        self._epochs._restore_from_tensors(before)
        next(iterator)
        return iterator
