// JAX and PyTorch link to ROCm's profiling library, and so do not load where it is missing. This one has the functions that
// they name, and never starts a tool.
enum { NOT_IMPLEMENTED = 16 };

#define ANSWER(name, value) \
  __attribute__((visibility("default"))) long rocprofiler_##name(void) { return (long)(value); }
#define REFUSE(name) ANSWER(name, NOT_IMPLEMENTED)

// Frameworks register their tool when they are loaded, whether or not the program will profile.
ANSWER(force_configure, 0)
ANSWER(get_status_string, "hipsan has no profiler") ANSWER(get_status_name, "ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED")
REFUSE(is_initialized) REFUSE(is_finalized) REFUSE(get_timestamp) REFUSE(get_thread_id) REFUSE(query_available_agents)
REFUSE(create_context) REFUSE(context_is_valid) REFUSE(context_is_active) REFUSE(start_context) REFUSE(stop_context)
REFUSE(create_buffer) REFUSE(flush_buffer) REFUSE(destroy_buffer)
REFUSE(create_callback_thread) REFUSE(assign_callback_thread)
REFUSE(configure_buffer_tracing_service) REFUSE(configure_callback_tracing_service)
REFUSE(iterate_buffer_tracing_kinds) REFUSE(iterate_buffer_tracing_kind_operations)
REFUSE(iterate_callback_tracing_kinds) REFUSE(iterate_callback_tracing_kind_operations)
REFUSE(iterate_callback_tracing_kind_operation_args)
REFUSE(query_buffer_tracing_kind_name) REFUSE(query_buffer_tracing_kind_operation_name)
REFUSE(query_callback_tracing_kind_name) REFUSE(query_callback_tracing_kind_operation_name)
REFUSE(push_external_correlation_id) REFUSE(pop_external_correlation_id)
