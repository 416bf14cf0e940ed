#include "base/url_secrets.h"

#include "tests/support/checks.h"

namespace delta::testing {
namespace {

struct Forms {
  std::string whole;
  std::string hidden;
  std::string bare;
};

const std::vector<Forms> kNames = {
    {"https://host/a.tif?sv=1&sig=hunter2", "https://host/a.tif?***", "https://host/a.tif"},
    {"HTTP://me:hunter2@host:80/a@2x.tif", "HTTP://***@host:80/a@2x.tif", "HTTP://host:80/a@2x.tif"},
    {"https://me:p@hunter2@host/a?t=hunter2", "https://***@host/a?***", "https://host/a"},
    {"https://me:a/b?hunter2@host/a.tif", "https://***@host/a.tif", "https://host/a.tif"},
    {"https://me:it'shunter2@host/a.tif", "https://***@host/a.tif", "https://host/a.tif"},
    {"https://hunter2@host/a.tif", "https://***@host/a.tif", "https://host/a.tif"},
    {"https://host/my file.tif?n=a b&sig=hunter2", "https://host/my file.tif?***", "https://host/my file.tif"},
    {"https://host/a?from=https://b/c&k=hunter2", "https://host/a?***", "https://host/a"},
    {"/vsicurl/https://host/a.tif?hunter2", "/vsicurl/https://host/a.tif?***", "/vsicurl/https://host/a.tif"},
    {"/vsicurl?header.Authorization=Bearer hunter2&url=https%3A%2F%2Fhost", "/vsicurl?***", "/vsicurl"},
    {"/vsizip/{/vsicurl/https://h/a.zip?hunter2}/b.tif", "/vsizip/{/vsicurl/https://h/a.zip?***}/b.tif",
     "/vsizip/{/vsicurl/https://h/a.zip}/b.tif"},
    {"NETCDF:\"/vsicurl/https://h/a.nc?k=hunter2\":rain", "NETCDF:\"/vsicurl/https://h/a.nc?***\":rain",
     "NETCDF:\"/vsicurl/https://h/a.nc\":rain"},
    {"PG:host=db password=a;b,hunter2 user=me", "PG:host=db password=*** user=me", "PG:host=db user=me"},
    {"PG:host=db password = 'it\\'s hunter2' user=me", "PG:host=db password = *** user=me", "PG:host=db user=me"},
    {"PG:postgresql://me:hunter2@db/gis", "PG:postgresql://***@db/gis", "PG:postgresql://db/gis"},
    {"MYSQL:gis,password=hunter2,port=1", "MYSQL:gis,password=***,port=1", "MYSQL:gis,port=1"},
    {"MSSQL:server=db;PWD={a;hunter2};UID=me", "MSSQL:server=db;PWD=***;UID=me", "MSSQL:server=db;UID=me"},
    {"OCI:me/hunter2@db", "OCI:me/***@db", "OCI:me@db"},
    {"PLScenes:api_key=hunter2", "PLScenes:api_key=***", "PLScenes:"}};

TEST(Secrets, AreHiddenInOrTakenOutOfEachKindOfName) {
  for (const auto& [whole, hidden, bare] : kNames) {
    EXPECT_EQ(name_with_secrets_hidden(whole), hidden);
    EXPECT_EQ(name_without_secrets(whole), bare);
    EXPECT_EQ(name_without_secrets(hidden), bare);
    EXPECT_TRUE(has_hidden_secret(hidden)) << hidden;
    EXPECT_FALSE(has_hidden_secret(whole) || has_hidden_secret(bare)) << whole;
  }
}

TEST(Secrets, AreTakenOutOfErrorsWhoseOtherWordsStay) {
  const auto message = [](const std::string& name) { return "cannot open '" + name + "': is it there?"; };
  for (const auto& [whole, hidden, bare] : kNames) {
    EXPECT_EQ(Error(message(whole)).what(), message(bare));
    EXPECT_EQ(Error(message(hidden)).what(), message(hidden));
  }
  EXPECT_EQ(without_url_secrets(R"({"a": "https://h/a?s=x", "b": "PG:user=me password=\"x y\"", "c": "PG:pwd="})"),
            R"({"a": "https://h/a", "b": "PG:user=me", "c": "PG:pwd="})");
  EXPECT_EQ(without_url_secrets("from https://h/a?s=x to https://me:x@h/b now"), "from https://h/a to https://h/b now");
}

TEST(Secrets, AreTakenOutOfWhatPostgreSqlCannotRead) {
  EXPECT_EQ(without_url_secrets("PQconnectdb failed: missing \"=\" after \"hunter2'\" in connection info string\n"),
            "PQconnectdb failed: missing \"=\" after \"***\" in connection info string\n");
  EXPECT_EQ(without_url_secrets("invalid percent-encoded token: \"50%hunter\"\n"),
            "invalid percent-encoded token: \"***\"\n");
  EXPECT_EQ(without_url_secrets("invalid connection option \"hunter\"\n"), "invalid connection option \"***\"\n");
}

TEST(Secrets, AreNotSeenInOrdinaryNames) {
  for (const std::string name : {"s3://bucket/a?.tif", "images/b?.tif", "/data/token=7/a.tif", "token = 'x' AND n = 2",
                                 "https://host:80/@me/a.tif?download=1", "NETCDF:\"rain.nc\":may", "PG:dbname=gis"}) {
    EXPECT_EQ(name_with_secrets_hidden(name), name);
    EXPECT_EQ(without_url_secrets(name), name);
  }
}

}  // namespace
}  // namespace delta::testing
