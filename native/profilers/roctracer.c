// CuPy and PyTorch link to ROCm's tracing library, and so do not load where it is missing. This one traces nothing.
enum { NOT_IMPLEMENTED = -8 };

#define ANSWER(name, value) \
  __attribute__((visibility("default"))) long roctracer_##name(void) { return (long)(value); }
#define REFUSE(name) ANSWER(name, NOT_IMPLEMENTED)

ANSWER(version_major, 4) ANSWER(version_minor, 1) ANSWER(start, 0) ANSWER(stop, 0)
ANSWER(error_string, "hipsan has no tracer") ANSWER(op_string, "") ANSWER(default_pool, 0) ANSWER(default_pool_expl, 0)
REFUSE(op_code) REFUSE(set_properties) REFUSE(get_timestamp) REFUSE(next_record)
REFUSE(open_pool) REFUSE(open_pool_expl) REFUSE(close_pool) REFUSE(close_pool_expl)
REFUSE(flush_activity) REFUSE(flush_activity_expl)
REFUSE(enable_op_callback) REFUSE(enable_domain_callback) REFUSE(disable_op_callback) REFUSE(disable_domain_callback)
REFUSE(enable_op_activity) REFUSE(enable_op_activity_expl) REFUSE(disable_op_activity)
REFUSE(enable_domain_activity) REFUSE(enable_domain_activity_expl) REFUSE(disable_domain_activity)
REFUSE(activity_push_external_correlation_id) REFUSE(activity_pop_external_correlation_id)
