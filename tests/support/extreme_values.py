"""Gives a real trace extreme values, most of which the decoder must still accept."""

from collections import Counter

from google.protobuf.descriptor import FieldDescriptor

from support.protobuf import parse, reframed

_NUMBERS = (0, 1, 2, 2**31 - 1, 2**32 - 1, 2**40, 2**47, 2**55, 2**62, 2**63, 2**64 - 1)
_TEXTS = (b"", b"\0", b"\xff\x1b[2J\n", b"'\"</script>[/b]{}%s\\", b"/", b"(<" * 3000)
_NARROW = (FieldDescriptor.TYPE_UINT32, FieldDescriptor.TYPE_SINT32)


def _records(parent):
    for field in parent.DESCRIPTOR.fields:
        for record in getattr(parent, field.name) if field.message_type else ():
            yield record
            yield from _records(record)


def _value(field, random):
    if field.type == FieldDescriptor.TYPE_BYTES:
        return random.choice(_TEXTS)
    if field.type == FieldDescriptor.TYPE_BOOL:
        return random.random() < 0.5
    if field.enum_type:
        return random.randrange(len(field.enum_type.values) + 1)
    bits = 32 if field.type in _NARROW else 64
    bits -= field.type in (FieldDescriptor.TYPE_SINT32, FieldDescriptor.TYPE_SINT64)
    return random.choice([number for number in _NUMBERS if number < 2**bits])


def with_extreme_values(path, random):
    """Some fields change in one record, and some in most records of their kind."""
    trace = parse(path)
    records = [record for chunk in trace.chunks for record in _records(chunk)]
    counts = Counter(f for r in records for f in r.DESCRIPTOR.fields if not f.message_type)
    chosen = random.sample(list(counts), random.choice((3, 10, 30)))
    shares = {field: random.choice((1 / counts[field], 0.8)) for field in chosen}
    for record in records:
        for field in record.DESCRIPTOR.fields:
            if random.random() >= shares.get(field, 0):
                continue
            if isinstance(old := getattr(record, field.name), int | bytes):
                setattr(record, field.name, _value(field, random))
            else:
                old[:] = [_value(field, random) for _ in range(random.choice((0, 1, 3, 50)))]
    return reframed(trace)
