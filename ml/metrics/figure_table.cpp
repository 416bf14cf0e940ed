#include "ml/metrics/figure_table.h"

#include <fmt/format.h>

#include <charconv>

#include "base/error.h"

namespace delta::ml {
namespace {

bool looks_like_formula(std::string_view text) { return text.find_first_of("=+-@\t\r") == 0; }

// Takes one line's cells off the front of `csv`.
std::vector<std::string> take_cells(std::string_view& csv) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  while (!csv.empty()) {
    const char letter = csv.front();
    csv.remove_prefix(1);
    if (letter == '"' && quoted && csv.starts_with('"')) {
      cells.back() += letter;
      csv.remove_prefix(1);
    } else if (letter == '"') {
      quoted = !quoted;
    } else if (!quoted && letter == '\n') {
      break;
    } else if (!quoted && letter == ',') {
      cells.emplace_back();
    } else if (quoted || letter != '\r') {
      cells.back() += letter;
    }
  }
  return cells;
}

template <class Number>
Number number_in(const std::string& cell) {
  Number number{};
  const auto [end, problem] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  if (problem != std::errc() || end != cell.data() + cell.size()) throw Error(fmt::format("'{}' is no number", cell));
  return number;
}

}  // namespace

Figures for_comparison(Figures figures) {
  if (figures.contains(kPartialMeanIouColumn)) figures.emplace("val_mean_iou", figures.at(kPartialMeanIouColumn));
  return figures;
}

std::string csv_cell(const std::string& text, const std::string& separator) {
  std::string cell = looks_like_formula(text) ? "'" : "";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell.find_first_of("\"\r\n" + separator) == std::string::npos ? cell : '"' + cell + '"';
}

std::string to_csv(const FigureTable& table) {
  std::string csv = "epoch,step";
  for (const std::string& column : table.columns) csv += "," + csv_cell(column);
  for (const FigureRow& row : table.rows) {
    csv += fmt::format("\n{},{}", row.epoch, row.step);
    for (const std::string& column : table.columns) {
      csv += ',';
      const auto found = row.figures.find(column);
      if (found == row.figures.end()) continue;
      const bool is_time = column == kTimeColumn || column == kSecondsColumn;
      csv += is_time ? fmt::format("{:.3f}", found->second) : fmt::format("{:.7g}", found->second);
    }
  }
  return csv + "\n";
}

FigureTable read_figure_table(std::string_view csv) {
  const std::vector<std::string> header = take_cells(csv);
  if (header.size() < 2 || !header[0].ends_with("epoch") || header[1] != "step") {
    throw Error("its first columns are not epoch and step");
  }
  FigureTable table{.columns = {header.begin() + 2, header.end()}};
  for (std::string& name : table.columns) {
    if (name.starts_with('\'') && looks_like_formula(name.substr(1))) name.erase(0, 1);
  }
  while (!csv.empty()) {
    const std::vector<std::string> cells = take_cells(csv);
    if (cells.size() == 1 && cells[0].empty()) continue;
    if (cells.size() != header.size())
      throw Error(fmt::format("row {} has too few or too many cells", table.rows.size() + 1));
    FigureRow row{number_in<int64_t>(cells[0]), number_in<int64_t>(cells[1])};
    for (size_t index = 2; index < cells.size(); ++index) {
      if (!cells[index].empty()) row.figures[table.columns[index - 2]] = number_in<double>(cells[index]);
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace delta::ml
