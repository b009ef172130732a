# Example configs for MovieLens; see docs/interactions.md. Unpack the data beside this file, and delete
# the datasets that you do not have. The data is from GroupLens Research
# (https://grouplens.org/datasets/movielens/), and is subject to its terms.
datasets:
  movielens: # has a header, so the columns are found by name
    kind: interactions
    path: ml-latest-small/ratings.csv
    min_user_items: 20

  ml-100k: # tab-separated, without a header
    kind: interactions
    path: ml-100k/u.data
    columns: [user, item, rating, timestamp]
    expect_users: 943
    expect_items: 1682

  ml-1m: # separated by "::", without a header
    kind: interactions
    path: ml-1m/ratings.dat
    columns: [user, item, rating, timestamp]
    holdout: last2
