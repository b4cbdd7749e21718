import { FILE_SETTINGS, type FileSettings, fileSettingsOf } from '../../files/table/settings.js';
import type { Config } from './config.js';
import type { ProjectPath } from './files.js';
import type { Loader } from './loader.js';
import type { Package } from './project-file.js';

/** The files of seeds and approvals. Beside a CSV file of its name, a workbook or a packed file is taken for its origin. */
export function seedFiles(loader: Loader, of: Package): ProjectPath[] {
  const files = loader.list(of, ['seed'], ['csv', 'csv.gz', 'xlsx']);
  const plain = new Map(files.flatMap((file) => (file.extension === 'csv' ? [[file.stem, file.path] as const] : [])));
  return files.filter(({ path, stem, extension }) => {
    const twin = extension === 'csv' ? undefined : plain.get(stem);
    if (twin) loader.notice(`This file is passed over, since ${twin} has its name.`, { file: path });
    return !twin;
  });
}

export function fileSettingsIn(config: Config): FileSettings {
  return fileSettingsOf({
    delimiter: config.read('delimiter', FILE_SETTINGS.delimiter),
    encoding: config.read('encoding', FILE_SETTINGS.encoding),
    date_order: config.read('date_order', FILE_SETTINGS.date_order),
    decimal_mark: config.read('decimal_mark', FILE_SETTINGS.decimal_mark),
    sheet: config.read('sheet', FILE_SETTINGS.sheet),
    total_row: config.read('total_row', FILE_SETTINGS.total_row),
  });
}
