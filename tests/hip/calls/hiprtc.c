// A mock of libhiprtc's linker, since Debian builds comgr without SPIR-V. Like the real one, it calls back into HIP.
#include <stddef.h>

enum { kFailed = 2, kInvalidInput = 3, kSpirv = 103 };
int hipGetDevice(int *);
static struct link { int is_live; void *image; size_t size; } only;

int hiprtcLinkCreate(unsigned count, int *options, void **values, struct link **out) {
  *(*out = &only) = (struct link){1};
  return 0;
}

int hiprtcLinkAddFile(void) { return kFailed; }

int hiprtcLinkAddData(struct link *link, int type, void *image, size_t size, char *name, unsigned count, int *options,
                      void **values) {
  if (type != kSpirv || *name != 'i' || options || !values) return kFailed;
  link->image = image, link->size = size;
  return 0;
}

int hiprtcLinkComplete(struct link *link, void **code, size_t *size) {
  int device;
  if (hipGetDevice(&device) != 0 || !link->image) return kFailed;
  *code = link->image, *size = link->size;
  return 0;
}

int hiprtcLinkDestroy(struct link *link) { return link->is_live-- > 0 ? 0 : kInvalidInput; }
