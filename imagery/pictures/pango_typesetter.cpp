// The module behind typesetter.h. Pango finds a font for each script, joins letters and orders right-to-left text.
#include <cairo-pdf.h>
#include <pango/pangocairo.h>

#include <memory>
#include <numbers>

#include "imagery/pictures/typesetter.h"

namespace delta::imagery {
namespace {

using Layout = std::unique_ptr<PangoLayout, decltype(&g_object_unref)>;
using Canvas = std::unique_ptr<cairo_t, decltype(&cairo_destroy)>;

Canvas canvas_on(cairo_surface_t* surface) {
  Canvas canvas(cairo_create(surface), cairo_destroy);
  cairo_surface_destroy(surface);
  return canvas;
}

void use_color(cairo_t* canvas, Color color) {
  cairo_set_source_rgb(canvas, (color >> 16) / 255.0, (color >> 8 & 0xff) / 255.0, (color & 0xff) / 255.0);
}

Layout lay_out(cairo_t* canvas, const std::string& text, double size) {
  Layout layout(pango_cairo_create_layout(canvas), g_object_unref);
  // A name from right to left must not turn the line around it.
  PangoContext* context = pango_layout_get_context(layout.get());
  pango_context_set_base_dir(context, PANGO_DIRECTION_LTR);
  pango_layout_set_auto_dir(layout.get(), FALSE);
  pango_context_set_round_glyph_positions(context, FALSE);
  PangoFontDescription* font = pango_font_description_from_string("DejaVu Sans,sans-serif");
  pango_font_description_set_absolute_size(font, size * PANGO_SCALE);
  pango_layout_set_font_description(layout.get(), font);
  pango_font_description_free(font);
  pango_layout_set_single_paragraph_mode(layout.get(), TRUE);
  // File names need not be UTF-8.
  const std::unique_ptr<char, decltype(&g_free)> valid(g_utf8_make_valid(text.c_str(), -1), g_free);
  pango_layout_set_text(layout.get(), valid.get(), -1);
  return layout;
}

Point size_of(const Layout& layout) {
  int width = 0;
  int height = 0;
  pango_layout_get_pixel_size(layout.get(), &width, &height);
  return {static_cast<double>(width), static_cast<double>(height)};
}

void show(cairo_t* canvas, const Caption& caption, const Layout& layout) {
  cairo_save(canvas);
  cairo_translate(canvas, caption.point.x, caption.point.y);
  if (caption.runs_upwards) cairo_rotate(canvas, -std::numbers::pi / 2);
  cairo_move_to(canvas, -caption.anchor * size_of(layout).x, -size_of(layout).y / 2);
  use_color(canvas, caption.ink);
  pango_cairo_show_layout(canvas, layout.get());
  cairo_restore(canvas);
}

cairo_status_t append_bytes(void* file, const unsigned char* bytes, unsigned count) {
  static_cast<std::string*>(file)->append(bytes, bytes + count);
  return CAIRO_STATUS_SUCCESS;
}

class PangoTypesetter final : public Typesetter {
 public:
  int64_t width_of(const std::string& text, double size) const override {
    const Canvas canvas = canvas_on(cairo_image_surface_create(CAIRO_FORMAT_RGB24, 0, 0));
    return static_cast<int64_t>(size_of(lay_out(canvas.get(), text, size)).x);
  }

  void draw(const std::string& text, const Window& box, Picture& picture) const override {
    const Window room = intersection(box, whole(picture.size));
    if (room.empty()) return;
    const Canvas canvas = canvas_on(cairo_image_surface_create_for_data(
        reinterpret_cast<unsigned char*>(&picture.at(room.row, room.column)), CAIRO_FORMAT_RGB24,
        static_cast<int>(room.columns), static_cast<int>(room.rows),
        static_cast<int>(picture.size.columns * sizeof(Color))));
    const Layout layout = lay_out(canvas.get(), text, kTextSize);
    pango_layout_set_width(layout.get(), static_cast<int>(room.columns) * PANGO_SCALE);
    pango_layout_set_ellipsize(layout.get(), PANGO_ELLIPSIZE_END);
    show(canvas.get(), {.point = {0, static_cast<double>(room.rows) / 2}}, layout);
    cairo_surface_flush(cairo_get_target(canvas.get()));
    // Cairo may set the byte that a Color leaves empty.
    for (int64_t pixel = 0; pixel < room.area(); ++pixel)
      picture.at(room.row + pixel / room.columns, room.column + pixel % room.columns) &= 0xffffff;
  }

  std::string to_pdf(const Page& page) const override {
    constexpr Color kGridColor = 0xb3b3b3;
    std::string file;
    const Canvas canvas = canvas_on(cairo_pdf_surface_create_for_stream(append_bytes, &file, page.size.x, page.size.y));
    cairo_surface_t* surface = cairo_get_target(canvas.get());
    // With the real one, no two runs would give the same bytes.
    cairo_pdf_surface_set_metadata(surface, CAIRO_PDF_METADATA_CREATE_DATE, "2000-01-01T00:00:00Z");
    cairo_set_line_width(canvas.get(), 1);
    for (const auto& [box, fill] : page.cells) {
      cairo_rectangle(canvas.get(), box.low.x, box.low.y, box.width(), box.height());
      use_color(canvas.get(), fill);
      cairo_fill_preserve(canvas.get());
      use_color(canvas.get(), kGridColor);
      cairo_stroke(canvas.get());
    }
    for (const Caption& caption : page.captions)
      show(canvas.get(), caption, lay_out(canvas.get(), caption.text, caption.size));
    cairo_surface_finish(surface);
    return cairo_status(canvas.get()) == CAIRO_STATUS_SUCCESS && cairo_surface_status(surface) == CAIRO_STATUS_SUCCESS
               ? file
               : "";
  }
};

}  // namespace
}  // namespace delta::imagery

const delta::imagery::Typesetter* delta_typesetter() {
  static const delta::imagery::PangoTypesetter typesetter;
  return &typesetter;
}
