/* What the parts of the lab's PMU module share. */
#pragma once

#include <linux/module.h>
#include <linux/perf_event.h>

/* A sysfs file with fixed text. Unlike the kernel's macros, this takes names with dots. */
#define LAB_FILE(file, text)                                                   \
  (&(struct perf_pmu_events_attr){                                             \
      .attr = {.attr = {.name = (file), .mode = 0444}, .show = lab_show_text}, \
      .event_str = (text),                                                     \
  }                                                                            \
        .attr.attr)

ssize_t lab_show_text(struct device* device, struct device_attribute* file, char* page);

/* How many events of this one's PMU its group would hold. */
int lab_group_size(struct perf_event* event);

int lab_uncore_init(void);
void lab_uncore_exit(void);
int lab_core_init(void);
void lab_core_exit(void);
int lab_memory_init(void);
void lab_memory_exit(void);

/* Makes up a load that takes at least `threshold`, writes it into the sample, and logs it. */
void lab_emit_load(struct perf_event* event, u64 threshold, bool has_var3,
                   struct perf_sample_data* data);
