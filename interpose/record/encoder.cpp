#include "record/encoder.h"

#include "base/processor.h"

namespace xfertrace {
namespace {

using ChunkField = pb::Chunk::Field;

void put(Fields<pb::Copy>& out, const event::Copy& copy, Encoder::Previous& previous) {
  using enum pb::Copy::Field;
  out.number(direction, copy.direction);
  out.number(bytes, copy.bytes);
  out.delta(source_delta, copy.source.address, previous.source);
  out.delta(target_delta, copy.target.address, previous.target);
  out.delta(source_memory_delta, copy.source.memory, previous.source_memory);
  out.delta(target_memory_delta, copy.target.memory, previous.target_memory);
  out.number(host_memory, copy.host_memory);
  out.number(width, copy.shape[0]);
  out.number(height, copy.shape[1]);
  out.number(depth, copy.shape[2]);
  out.number(source_pitch, copy.source.pitch);
  out.number(source_slice_pitch, copy.source.slice_pitch);
  out.number(target_pitch, copy.target.pitch);
  out.number(target_slice_pitch, copy.target.slice_pitch);
  out.number(cause, copy.cause);
  out.number(needless, copy.needless);
  const auto is_set = [](const Triple& origin) { return (origin[0] | origin[1] | origin[2]) != 0; };
  if (is_set(copy.source.origin)) out.numbers(source_origin, copy.source.origin);
  if (is_set(copy.target.origin)) out.numbers(target_origin, copy.target.origin);
  if (copy.direction == Direction::PtoP) {
    out.number(source_device, copy.source.device);
    out.number(target_device, copy.target.device);
  }
  out.number(graph_node, copy.graph_node);
  out.number(node_stack, copy.node_stack);
  out.number(source_label, copy.source.label);
  out.number(target_label, copy.target.label);
  out.number(directive, copy.directive);
  out.number(role, copy.role);
  out.numbers(items, copy.items);
  out.number(file_mapping, copy.file_mapping);
}

void put(Fields<pb::FrameAnchor>& out, const event::FrameAnchor& anchor) {
  using enum pb::FrameAnchor::Field;
  out.number(frame, anchor.frame);
  out.number(dwarf_register, anchor.dwarf_register);
  out.number(depth, anchor.depth);
}

void put(Fields<pb::Sighting>& out, const event::Sighting& sighting) {
  using enum pb::Sighting::Field;
  out.number(place, sighting.place);
  out.number(frame, sighting.frame);
  out.number(module, sighting.module);
  out.signed_number(offset, sighting.offset);
  out.numbers(hops, sighting.hops);
  out.number(is_address, sighting.is_address);
  out.numbers(bounds, sighting.bounds);
}

void put(Fields<pb::PythonArray>& out, const event::PythonArray& array) {
  using enum pb::PythonArray::Field;
  out.number(has_shape, array.has_shape);
  out.numbers(shape, array.shape);
  out.bytes(dtype, array.dtype);
  out.number(is_whole, array.is_whole);
  out.number(is_on_device, array.is_on_device);
  out.number(is_converted, array.is_converted);
  out.number(is_uniform, array.is_uniform);
  out.number(segments, array.segments);
}

void put(Fields<pb::Reference>& out, const event::Reference& reference) {
  using Field = pb::Reference::Field;
  out.number(Field::kind, reference.kind);
  out.bytes(Field::name, reference.name);
  out.signed_number(Field::index, reference.index);
  out.number(Field::target, reference.target);
  out.number(Field::holder, reference.holder);
  out.number(Field::holder_length, reference.holder_length);
  out.bytes(Field::holder_class, reference.holder_class);
}

}  // namespace

template <class Message, class Fill>
std::string_view Encoder::record(ChunkField field, const Fill& fill) {
  buffer_.clear();
  Fields<pb::Chunk>(buffer_).child<Message>(field, fill);
  return buffer_.written();
}

std::string_view Encoder::encode(const event::Call& call) {
  return record<pb::Call>(ChunkField::calls, [&](Fields<pb::Call>& out) {
    using enum pb::Call::Field;
    out.delta(time_delta, call.time, previous_.time);
    out.number(kind, call.kind);
    out.number(function, call.function);
    out.number(stack, call.stack);
    out.delta(thread_delta, call.thread, previous_.thread);
    out.delta(stream_delta, call.stream, previous_.stream);
    out.delta(device_delta, call.device.id, previous_.device);
    out.number(blocking, call.blocking);
    for (const event::Copy& copy : call.copies) {
      out.child<pb::Copy>(copies, [&](auto& child) { put(child, copy, previous_); });
    }
    out.number(kernel, call.kernel.id);
    out.number(bytes, call.bytes);
    out.number(address, call.address);
    out.numbers(awaits, call.awaits);
    out.number(flags, call.flags);
    out.number(range, call.range);
  });
}

std::string_view Encoder::encode(const event::Return& result) {
  return record<pb::Return>(ChunkField::returns, [&](Fields<pb::Return>& out) {
    using Field = pb::Return::Field;
    out.delta(Field::call_delta, result.call, previous_.call);
    out.number(Field::duration, result.duration);
    out.number(Field::delay, result.delay);
    out.delta(Field::correlation_delta, result.correlation, previous_.correlation);
    out.signed_number(Field::result, result.result);
    out.number(Field::error, result.error);
    out.number(Field::event, result.event);
    out.number(Field::address, result.address);
    out.number(Field::usage_counted, result.usage.counted);
    out.number(Field::minor_faults, result.usage.minor_faults);
    out.number(Field::major_faults, result.usage.major_faults);
    out.number(Field::voluntary_switches, result.usage.voluntary_switches);
    out.number(Field::involuntary_switches, result.usage.involuntary_switches);
    if (result.usage.counted && result.duration >= result.usage.processor_time + kMicrosecond) {
      out.number(Field::off_processor, result.duration - result.usage.processor_time);
    }
    out.number(Field::hash, result.hash);
    out.number(Field::host_node_plus_one, result.host_node_plus_one);
    out.number(Field::overhead, result.overhead);
    out.number(Field::asleep, result.asleep);
  });
}

std::string_view Encoder::encode(const event::Comparison& comparison) {
  return record<pb::Comparison>(ChunkField::comparisons, [&](Fields<pb::Comparison>& out) {
    using enum pb::Comparison::Field;
    out.number(call, comparison.call);
    out.number(earlier, comparison.earlier);
    out.number(changed_samples, comparison.changed_samples);
    out.number(changed_lines_plus_one, comparison.changed_lines_plus_one);
    out.number(is_zero, comparison.is_zero);
    out.number(is_read_in_full, comparison.is_read_in_full);
  });
}

std::string_view Encoder::encode(const event::EventChange& change) {
  return record<pb::EventChange>(ChunkField::event_changes, [&](Fields<pb::EventChange>& out) {
    using enum pb::EventChange::Field;
    out.delta(time_delta, change.time, previous_.change_time);
    out.delta(event_delta, change.event, previous_.changed_event);
    out.number(is_retained, change.is_retained);
  });
}

std::string_view Encoder::encode(const event::HostRelease& release) {
  return record<pb::HostRelease>(ChunkField::host_releases, [&](Fields<pb::HostRelease>& out) {
    using enum pb::HostRelease::Field;
    out.number(time, release.time);
    out.number(function, release.function);
    out.number(stack, release.stack);
    out.number(address, release.address);
    out.number(bytes, release.bytes);
    out.number(memory, release.memory);
  });
}

std::string_view Encoder::encode(const event::PendingCopy& copy) {
  return record<pb::PendingCopy>(ChunkField::pending_copies, [&](Fields<pb::PendingCopy>& out) {
    using enum pb::PendingCopy::Field;
    out.number(call, copy.call);
    out.number(address, copy.address);
  });
}

std::string_view Encoder::encode(const event::Staging& staging) {
  return record<pb::Staging>(ChunkField::stagings, [&](Fields<pb::Staging>& out) {
    using enum pb::Staging::Field;
    out.number(call, staging.call);
    out.number(kind, staging.kind);
    out.number(time, staging.time);
    out.number(duration, staging.duration);
    out.number(bytes, staging.bytes);
    out.number(address, staging.address);
    out.number(memory, staging.memory);
    out.number(host_memory, staging.host_memory);
    out.number(segments, staging.segments);
    out.number(label, staging.label);
    out.number(stack, staging.stack);
    out.number(search, staging.search);
    out.number(is_estimate, staging.is_estimate);
    out.number(is_tentative, staging.is_tentative);
    out.number(extent, staging.extent);
  });
}

std::string_view Encoder::encode(const event::Inspection& inspection) {
  return record<pb::Inspection>(ChunkField::inspections, [&](Fields<pb::Inspection>& out) {
    using enum pb::Inspection::Field;
    out.number(number, inspection.id);
    out.number(stack, inspection.stack);
    out.number(is_late, inspection.is_late);
    for (const event::PythonArray& array : inspection.arrays) {
      out.child<pb::PythonArray>(python_arrays, [&](auto& child) { put(child, array); });
    }
    for (const event::Reference& reference : inspection.references) {
      out.child<pb::Reference>(python_references, [&](auto& child) { put(child, reference); });
    }
  });
}

std::string_view Encoder::encode(const event::InspectedCall& call) {
  return record<pb::InspectedCall>(
      ChunkField::inspected_calls, [&](Fields<pb::InspectedCall>& out) {
        using enum pb::InspectedCall::Field;
        out.delta(inspected_delta, call.call, previous_.inspected_call);
        out.number(inspection, call.inspection);
        out.number(receiver, call.receiver);
      });
}

std::string_view Encoder::encode(const event::LinkSample& sample) {
  return record<pb::LinkSample>(ChunkField::link_samples, [&](Fields<pb::LinkSample>& out) {
    using enum pb::LinkSample::Field;
    out.number(device, sample.device);
    out.number(time, sample.time);
    out.number(generation, sample.generation);
    out.number(width, sample.width);
    out.number(best_generation, sample.best_generation);
    out.number(best_width, sample.best_width);
    out.number(node_plus_one, sample.node_plus_one);
  });
}

std::string_view Encoder::encode(const event::DeviceWork& work) {
  return record<pb::DeviceWork>(ChunkField::device_work, [&](Fields<pb::DeviceWork>& out) {
    using enum pb::DeviceWork::Field;
    out.delta(correlation_delta, work.correlation, previous_.work_correlation);
    if (work.start != 0) out.delta(start_delta, work.start, previous_.work_start);
    out.number(duration, work.duration);
    out.number(kind, work.kind);
    out.number(direction, work.direction);
    out.number(bytes, work.bytes);
    out.number(untimed, work.start == 0);
    out.number(graph_node, work.graph_node);
    out.number(kernel, work.kernel);
    out.signed_number(result, work.result);
    out.number(error, work.error);
    out.number(blocks, work.blocks);
  });
}

std::string_view Encoder::encode(const event::Memory& memory) {
  return record<pb::Memory>(ChunkField::memory, [&](Fields<pb::Memory>& out) {
    using enum pb::Memory::Field;
    out.number(id, memory.id);
    out.number(call, memory.call);
    out.number(kind, memory.kind);
    out.number(address, memory.address);
    out.number(bytes, memory.bytes);
    out.number(device, memory.device);
    out.number(parent, memory.parent);
    out.number(offset, memory.offset);
    out.number(host_address, memory.host_address);
    out.number(name, memory.name);
    out.number(is_managed, memory.is_managed);
  });
}

std::string_view Encoder::encode(const event::Release& release) {
  return record<pb::Release>(ChunkField::releases, [&](Fields<pb::Release>& out) {
    using enum pb::Release::Field;
    out.number(memory, release.memory);
    out.number(time, release.time);
  });
}

std::string_view Encoder::encode(const event::Directive& directive) {
  return record<pb::Directive>(ChunkField::directives, [&](Fields<pb::Directive>& out) {
    using enum pb::Directive::Field;
    out.number(id, directive.id);
    out.number(construct, directive.construct);
    out.number(stack, directive.stack);
    out.numbers(item_traits, directive.item_traits);
    out.number(variable, directive.variable);
    out.number(file, directive.file);
    out.number(function, directive.function);
    out.number(line, directive.line);
    out.number(is_openmp, directive.is_openmp);
    out.numbers(item_names, directive.item_names);
    out.numbers(unsorted_items, directive.unsorted_items);
  });
}

std::string_view Encoder::encode(const event::FileMapping& mapping) {
  return record<pb::FileMapping>(ChunkField::file_mappings, [&](Fields<pb::FileMapping>& out) {
    using enum pb::FileMapping::Field;
    out.number(id, mapping.id);
    out.bytes(path, mapping.path);
    out.number(address, mapping.address);
    out.number(bytes, mapping.bytes);
    out.number(offset, mapping.offset);
  });
}

std::string_view Encoder::encode(const event::Range& range) {
  return record<pb::Range>(ChunkField::ranges, [&](Fields<pb::Range>& out) {
    using enum pb::Range::Field;
    out.number(name, range.name);
    out.number(thread, range.thread);
    out.number(start, range.start);
    out.number(duration, range.duration);
  });
}

std::string_view Encoder::encode(const event::Stack& stack) {
  return record<pb::Stack>(ChunkField::stacks, [&](Fields<pb::Stack>& out) {
    using enum pb::Stack::Field;
    out.number(id, stack.id);
    out.numbers(modules, stack.modules);
    out.numbers(addresses, stack.addresses);
    out.number(truncated, stack.truncated);
    out.numbers(python_code, stack.python_code);
    out.numbers(python_instructions, stack.python_instructions);
  });
}

std::string_view Encoder::encode(const event::PythonCode& code) {
  return record<pb::PythonCode>(ChunkField::python_code, [&](Fields<pb::PythonCode>& out) {
    using enum pb::PythonCode::Field;
    out.number(id, code.id);
    out.bytes(file, code.file);
    out.bytes(function, code.function);
    out.number(first_line, code.first_line);
    out.bytes(line_table, code.line_table);
    out.number(minor_version, code.minor_version);
  });
}

std::string_view Encoder::encode(const event::String& string) {
  return record<pb::String>(ChunkField::strings, [&](Fields<pb::String>& out) {
    using enum pb::String::Field;
    out.number(id, string.id);
    out.bytes(text, string.text);
    out.number(origin, string.origin);
  });
}

std::string_view Encoder::encode(const event::Stall& stall) {
  return record<pb::Stall>(ChunkField::stalls, [&](Fields<pb::Stall>& out) {
    using enum pb::Stall::Field;
    out.number(thread, stall.thread);
    out.number(time, stall.time);
    out.number(duration, stall.duration);
    out.number(reason, stall.reason);
  });
}

std::string_view Encoder::encode(const event::PointerSearch& search) {
  return record<pb::PointerSearch>(
      ChunkField::pointer_searches, [&](Fields<pb::PointerSearch>& out) {
        using enum pb::PointerSearch::Field;
        out.number(call, search.call);
        out.number(stack, search.stack);
        out.number(side, search.side);
        out.number(value, search.value);
        out.number(directive, search.directive);
        out.number(item, search.item);
        out.number(staging, search.staging);
        out.number(block_bytes, search.block_bytes);
        for (const event::FrameAnchor& anchor : search.frame_anchors) {
          out.child<pb::FrameAnchor>(frame_anchors, [&](auto& child) { put(child, anchor); });
        }
        for (const event::Sighting& sighting : search.sightings) {
          out.child<pb::Sighting>(sightings, [&](auto& child) { put(child, sighting); });
        }
      });
}

std::string_view Encoder::encode(const event::Process& process) {
  return record<pb::Process>(ChunkField::processes, [&](Fields<pb::Process>& out) {
    using enum pb::Process::Field;
    out.number(pid, process.pid);
    out.number(parent_pid, process.parent_pid);
    out.bytes(host, process.host);
    out.bytes(arguments, process.arguments);
    out.bytes(directory, process.directory);
    out.bytes(job, process.job);
    out.number(rank_plus_one, process.rank_plus_one);
    out.number(rank_count, process.rank_count);
    out.bytes(launch, process.launch);
    out.bytes(task, process.task);
    out.bytes(process_group, process.process_group);
    out.number(job_source, process.job_source);
    out.number(is_child_with_default_output, process.is_child_with_default_output);
    out.number(start_time, process.start_time);
    out.bytes(recorder_version, XFERTRACE_VERSION);
    out.number(machine, processor::kMachine);
    out.number(buffered, process.buffered);
    out.number(counts_events, true);
    out.number(hashes, process.hashes);
    out.number(checks, process.checks);
    out.number(marks_pending_copies, process.checks);
    out.number(inspects, process.inspects);
    out.number(measures_overhead, true);
    out.number(compares, process.compares);
    out.number(is_armed, process.is_armed);
    out.bytes(job_switch, process.job_switch);
    out.bytes(window_settings, process.window_settings);
  });
}

std::string_view Encoder::encode(const event::Window& window) {
  return record<pb::Window>(ChunkField::windows, [&](Fields<pb::Window>& out) {
    using enum pb::Window::Field;
    out.number(start, window.start);
    out.number(finish, window.finish);
  });
}

std::string_view Encoder::encode(const event::Thread& thread) {
  return record<pb::Thread>(ChunkField::threads, [&](Fields<pb::Thread>& out) {
    using enum pb::Thread::Field;
    out.number(id, thread.id);
    out.number(system_id, thread.system_id);
    out.bytes(name, thread.name);
  });
}

std::string_view Encoder::encode(const event::Module& module) {
  return record<pb::Module>(ChunkField::modules, [&](Fields<pb::Module>& out) {
    using enum pb::Module::Field;
    out.number(id, module.id);
    out.bytes(path, module.path);
    out.bytes(build_id, module.build_id);
    out.number(bias, module.bias);
    out.number(start, module.start);
    out.number(end, module.end);
    out.number(time, module.time);
    out.number(is_program, module.is_program);
    out.number(file_size, module.file_size);
    out.number(modified, module.modified);
  });
}

std::string_view Encoder::encode(const event::ModuleUnload& unload) {
  return record<pb::ModuleUnload>(ChunkField::module_unloads, [&](Fields<pb::ModuleUnload>& out) {
    out.number(pb::ModuleUnload::Field::module, unload.module);
    out.number(pb::ModuleUnload::Field::time, unload.time);
  });
}

std::string_view Encoder::encode(const event::Device& device) {
  return record<pb::Device>(ChunkField::devices, [&](Fields<pb::Device>& out) {
    using enum pb::Device::Field;
    out.number(id, device.id.id);
    out.number(api, device.api);
    out.number(ordinal, device.id.ordinal);
    out.bytes(name, device.name);
    out.bytes(uuid, device.uuid);
    out.number(memory_bytes, device.memory_bytes);
    out.number(shares_host_memory, device.shares_host_memory);
    out.number(largest_allocation, device.largest_allocation);
    out.number(processors, device.processors);
  });
}

std::string_view Encoder::encode(const event::Stream& stream) {
  return record<pb::Stream>(ChunkField::streams, [&](Fields<pb::Stream>& out) {
    using enum pb::Stream::Field;
    out.number(id, stream.id);
    out.number(handle, stream.handle);
    out.number(device, stream.device);
    out.number(order, stream.order);
    out.number(thread, stream.thread);
  });
}

std::string_view Encoder::encode(const event::ClockAnchor& anchor) {
  return record<pb::ClockAnchor>(ChunkField::clock_anchors, [&](Fields<pb::ClockAnchor>& out) {
    using enum pb::ClockAnchor::Field;
    out.number(time, anchor.time);
    out.number(wall_time, anchor.wall_time);
  });
}

std::string_view Encoder::encode(const event::TimingSpan& span) {
  return record<pb::TimingSpan>(ChunkField::timing_spans, [&](Fields<pb::TimingSpan>& out) {
    using enum pb::TimingSpan::Field;
    out.number(api, span.api);
    out.number(time, span.time);
    out.number(mode, span.mode);
    out.bytes(detail, span.detail);
  });
}

std::string_view Encoder::encode(const event::Loss& loss) {
  return record<pb::Loss>(ChunkField::losses, [&](Fields<pb::Loss>& out) {
    using enum pb::Loss::Field;
    out.number(kind, loss.kind);
    out.number(time, loss.time);
    out.number(count, loss.count);
    out.bytes(detail, loss.detail);
  });
}

}  // namespace xfertrace
