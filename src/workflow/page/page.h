/* The report's page, either side of its JSON data, as terminated text. embed.cmake defines both. */
#pragma once

extern const unsigned char page_before_data[], page_after_data[];
