#include "imagery/pictures/lettering.h"

#include <cctype>
#include <map>

namespace delta::imagery {
namespace {

constexpr int64_t kDotSide = 2;

// Five rows of five dots.
std::string_view dots_of(char letter) {
  static const std::map<char, std::string_view> glyphs = {
      {'A', ".###. #...# ##### #...# #...#"}, {'B', "####. #...# ####. #...# ####."},
      {'C', ".#### #.... #.... #.... .####"}, {'D', "####. #...# #...# #...# ####."},
      {'E', "##### #.... ####. #.... #####"}, {'F', "##### #.... ####. #.... #...."},
      {'G', ".#### #.... #..## #...# .####"}, {'H', "#...# #...# ##### #...# #...#"},
      {'I', ".###. ..#.. ..#.. ..#.. .###."}, {'J', "....# ....# ....# #...# .###."},
      {'K', "#...# #..#. ###.. #..#. #...#"}, {'L', "#.... #.... #.... #.... #####"},
      {'M', "#...# ##.## #.#.# #...# #...#"}, {'N', "#...# ##..# #.#.# #..## #...#"},
      {'O', ".###. #...# #...# #...# .###."}, {'P', "####. #...# ####. #.... #...."},
      {'Q', ".###. #...# #.#.# #..#. .##.#"}, {'R', "####. #...# ####. #..#. #...#"},
      {'S', ".#### #.... .###. ....# ####."}, {'T', "##### ..#.. ..#.. ..#.. ..#.."},
      {'U', "#...# #...# #...# #...# .###."}, {'V', "#...# #...# #...# .#.#. ..#.."},
      {'W', "#...# #...# #.#.# ##.## #...#"}, {'X', "#...# .#.#. ..#.. .#.#. #...#"},
      {'Y', "#...# .#.#. ..#.. ..#.. ..#.."}, {'Z', "##### ...#. ..#.. .#... #####"},
      {'0', ".###. #..## #.#.# ##..# .###."}, {'1', "..#.. .##.. ..#.. ..#.. .###."},
      {'2', "####. ....# .###. #.... #####"}, {'3', "####. ....# .###. ....# ####."},
      {'4', "#..#. #..#. ##### ...#. ...#."}, {'5', "##### #.... ####. ....# ####."},
      {'6', ".###. #.... ####. #...# .###."}, {'7', "##### ....# ...#. ..#.. ..#.."},
      {'8', ".###. #...# .###. #...# .###."}, {'9', ".###. #...# .#### ....# .###."},
      {' ', "..... ..... ..... ..... ....."}, {'.', "..... ..... ..... ..... ..#.."},
      {',', "..... ..... ..... ..#.. .#..."}, {':', "..... ..#.. ..... ..#.. ....."},
      {'-', "..... ..... .###. ..... ....."}, {'_', "..... ..... ..... ..... #####"},
      {'(', "...#. ..#.. ..#.. ..#.. ...#."}, {')', ".#... ..#.. ..#.. ..#.. .#..."},
      {'/', "....# ...#. ..#.. .#... #...."}, {'?', ".###. ....# ..##. ..... ..#.."},
      {'%', "##..# ##.#. ..#.. .#.## #..##"}};
  const auto found = glyphs.find(static_cast<char>(std::toupper(static_cast<unsigned char>(letter))));
  return found != glyphs.end() ? found->second : glyphs.at('?');
}

}  // namespace

void draw_text(Picture& picture, const Window& box, std::string_view text, Color ink) {
  const Window room = intersection(box, whole(picture.size));
  int64_t left = room.column;
  for (const char letter : text) {
    if ((letter & 0xC0) == 0x80) continue;  // the rest of a UTF-8 character
    if (room.rows < kLetterSize.rows || left + kLetterSize.columns > room.end_column()) return;
    const std::string_view dots = dots_of(letter);
    for (int64_t row = 0; row < 5 * kDotSide; ++row) {
      for (int64_t column = 0; column < 5 * kDotSide; ++column) {
        if (dots[row / kDotSide * 6 + column / kDotSide] == '#') picture.at(room.row + row, left + column) = ink;
      }
    }
    left += kLetterSize.columns;
  }
}

}  // namespace delta::imagery
