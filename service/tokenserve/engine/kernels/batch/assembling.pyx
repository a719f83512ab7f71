"""For each row, what `assemble` and `longest_first` in post_processor.py do for one text or one pair."""

from cpython cimport array
from libc.stdint cimport INT32_MAX, uint8_t, uint32_t
from libc.string cimport memcpy

from ..base.memory cimport checked_array, uint32_array

from tokenserve.errors import TooManyTokens

cdef enum:
    TOKEN = 2  # A slot's `source` is this, or the index of a text.

TOKEN_SOURCE = TOKEN

ctypedef struct Slot:
    uint32_t source, id, type_id

ctypedef struct Side:  # The first texts of the rows, or the second.
    const uint32_t* ids
    const uint32_t* offsets

ctypedef struct Plan:
    const Slot* slots
    size_t slot_count, side_count, room
    bint keeps_end, has_type_ids
    Side[2] sides


def assemble_rows(
    slots, list sides not None, const uint8_t[::1] nulls not None, size_t room, bint keeps_end, bint has_type_ids
):
    """Returns the ids, the offsets, the type ids if they are wanted, and a byte for each row that is 1 if it was cut.

    `slots` has three numbers for each Slot. `sides` has one or two results of encode_rows, which are trusted. `room` is
    the most tokens that a row's texts may keep, which are their first unless `keeps_end`.
    """
    cdef array.array flat_slots = checked_array(slots, "I"), ids, offsets, type_ids
    cdef Plan plan
    cdef size_t index, total, rows = nulls.shape[0]
    plan.slots, plan.slot_count = <Slot*>flat_slots.data.as_uints, len(flat_slots) // 3
    plan.side_count, plan.room = len(sides), room
    plan.keeps_end, plan.has_type_ids = keeps_end, has_type_ids
    if plan.side_count not in (1, 2) or any([plan.side_count <= source != TOKEN for source in flat_slots[::3]]):
        raise ValueError("a slot is for a text that the rows do not have")
    for index in range(plan.side_count):
        ids, offsets = sides[index]
        if len(offsets) != rows + 1:
            raise ValueError("the sides have different numbers of rows")
        plan.sides[index] = Side(ids.data.as_uints, offsets.data.as_uints)
    cdef bytearray cut = bytearray(rows)
    cdef uint8_t* was_cut = cut
    offsets = uint32_array(NULL, rows + 1)
    total = measure(&plan, &nulls[0], rows, offsets.data.as_uints, was_cut)
    if total > INT32_MAX:
        raise TooManyTokens(limit=INT32_MAX)
    ids, type_ids = uint32_array(NULL, total), uint32_array(NULL, total if has_type_ids else 0)
    with nogil:
        for index in range(rows):
            if not nulls[index]:
                write_row(&plan, index, offsets.data.as_uints[index], ids.data.as_uints, type_ids.data.as_uints)
    return ids, offsets, type_ids if has_type_ids else None, cut


def uint32_slice(const uint32_t[::1] values not None, size_t start, size_t end):
    """A row's own copy of its part of a flat array. It lets other threads run while it copies a long one."""
    if not start <= end <= values.shape[0]:
        raise IndexError(end)
    return uint32_array(&values[0] + start, end - start)


cdef size_t measure(const Plan* plan, const uint8_t* nulls, size_t rows, uint32_t* offsets, uint8_t* cut) noexcept:
    cdef size_t[3] kept
    cdef size_t row, slot, total = 0
    offsets[0] = 0
    for row in range(rows):
        if not nulls[row]:
            cut[row] = cut_longest_first(plan, row, kept)
            for slot in range(plan.slot_count):
                total += kept[plan.slots[slot].source]
        offsets[row + 1] = total
    return total


cdef inline bint cut_longest_first(const Plan* plan, size_t row, size_t* kept) noexcept nogil:
    """Writes how many tokens a slot of each source has, and returns whether any were cut off."""
    cdef size_t first = size_of(&plan.sides[0], row)
    cdef size_t second = size_of(&plan.sides[1], row) if plan.side_count == 2 else 0
    cdef size_t shorter = min(first, second, plan.room // 2), longer = min(max(first, second), plan.room - shorter)
    kept[0], kept[1], kept[TOKEN] = longer if first > second else shorter, shorter if first > second else longer, 1
    return shorter + longer < first + second


cdef inline size_t size_of(const Side* side, size_t row) noexcept nogil:
    return side.offsets[row + 1] - side.offsets[row]


cdef inline void write_row(const Plan* plan, size_t row, size_t at, uint32_t* ids, uint32_t* type_ids) noexcept nogil:
    cdef size_t[3] kept
    cdef size_t index, position, size, start
    cdef const Slot* slot
    cdef const Side* side
    cut_longest_first(plan, row, kept)
    for index in range(plan.slot_count):
        slot = &plan.slots[index]
        size = kept[slot.source]
        if slot.source == TOKEN:
            ids[at] = slot.id
        elif size:
            side = &plan.sides[slot.source]
            start = side.offsets[row + 1] - size if plan.keeps_end else side.offsets[row]
            memcpy(ids + at, side.ids + start, size * sizeof(uint32_t))
        if plan.has_type_ids:
            for position in range(at, at + size):
                type_ids[position] = slot.type_id
        at += size
