import { pad } from './calendar.js';

/**
 * The short names of zones since 2000, from the IANA time zone database. JavaScript's `Intl` has only the American ones.
 * A key lists names with their offsets in minutes. Its zones are given by the last part of their own name, or in full.
 */
const ZONES_BY_NAMES: Readonly<Record<string, string>> = {
  'ACST+570 ACDT+630': 'Adelaide Broken_Hill Darwin North South Yancowinna',
  'AEST+600 AEDT+660': `
    ACT Brisbane Canberra Currie Hobart Lindeman Macquarie Melbourne NSW Queensland Sydney Tasmania Victoria`,
  'AKST-540 AKDT-480': 'Alaska Anchorage Juneau Metlakatla Nome Sitka Yakutat',
  'AST-240 ADT-180': `
    Anguilla Antigua Aruba Atlantic Barbados Bermuda Blanc-Sablon Curacao Dominica Glace_Bay Goose_Bay Grenada
    Guadeloupe Halifax Kralendijk Lower_Princes Marigot Martinique Moncton Montserrat Port_of_Spain Puerto_Rico
    St_Barthelemy St_Kitts St_Lucia St_Thomas St_Vincent Thule Tortola Virgin`,
  'AWST+480 AWDT+540': 'Australia/West Perth',
  'CAT+120 EAT+180': `
    Addis_Ababa Antananarivo Asmara Asmera Blantyre Bujumbura Comoro Dar_es_Salaam Djibouti Gaborone Harare Juba
    Kampala Khartoum Kigali Lubumbashi Lusaka Maputo Mayotte Mogadishu Nairobi`,
  'CET+60 CEST+120': `
    Algiers Amsterdam Andorra Belgrade Berlin Bratislava Brussels Budapest Busingen CET Ceuta Copenhagen Gibraltar
    Jan_Mayen Ljubljana Longyearbyen Luxembourg MET Madrid Malta Monaco Oslo Paris Podgorica Poland Prague Rome
    San_Marino Sarajevo Skopje Stockholm Tirane Tunis Vaduz Vatican Vienna Warsaw Zagreb Zurich`,
  'CET+60 EET+120': 'Libya Tripoli',
  'CST+480': 'Chongqing Chungking Harbin Macao Macau PRC ROC Shanghai Taipei',
  'CST-300 CDT-240': 'Cuba Havana',
  'CST-360 EST-300 EDT-240': `
    Cancun Detroit EST5EDT East-Indiana Eastern Fort_Wayne Grand_Turk Indianapolis Iqaluit Louisville Marengo
    Michigan Monticello Montreal Nassau New_York Nipigon Pangnirtung Petersburg Port-au-Prince Thunder_Bay Toronto
    Vevay Vincennes Winamac`,
  'ChST+600': 'Guam Saipan',
  'EET+120': 'Amman Damascus Istanbul Kaliningrad Minsk Turkey',
  'EET+120 EEST+180': `
    Athens Beirut Bucharest Cairo Chisinau EET Egypt Famagusta Gaza Hebron Helsinki Kiev Kyiv Mariehamn Nicosia Riga
    Sofia Tallinn Tiraspol Uzhgorod Vilnius Zaporozhye`,
  'EET+120 MSK+180 MSK+240': 'Kirov Moscow Simferopol W-SU',
  'EST-300 AST-240': 'Santo_Domingo',
  'GMT+0 BST+60': 'Belfast GB GB-Eire Guernsey Isle_of_Man Jersey London',
  'GMT+0 IST+60': 'Dublin Eire',
  'GMT+0 WAT+60': `
    Abidjan Accra Bamako Bangui Banjul Bissau Brazzaville Conakry Dakar Danmarkshavn Douala Freetown GMT GMT+0 GMT-0
    GMT0 Greenwich Iceland Kinshasa Lagos Libreville Lome Luanda Malabo Monrovia Ndjamena Niamey Nouakchott
    Ouagadougou Porto-Novo Reykjavik Sao_Tome St_Helena Timbuktu`,
  'HKT+480': 'Hong_Kong Hongkong',
  'HST-600 HDT-540': 'Adak Aleutian Atka HST Hawaii Honolulu Johnston',
  'IST+120 IDT+180': 'Israel Jerusalem Tel_Aviv',
  'IST+330': 'Calcutta Kolkata',
  'JST+540': 'Japan Tokyo',
  'KST+510 KST+540': 'Pyongyang ROK Seoul',
  'MSK+180': 'Volgograd',
  'MST-420 CST-360 CDT-300': `
    Arizona Bahia_Banderas Belize Beulah CST6CDT Canada/Mountain Center Central Chicago Chihuahua Costa_Rica Creston
    Dawson_Creek Edmonton El_Salvador General Guatemala Hermosillo Indiana-Starke Knox Knox_IN MST Managua Matamoros
    Menominee Merida Mexico_City Monterrey New_Salem Ojinaga Phoenix Rainy_River Rankin_Inlet Regina Resolute
    Saskatchewan Swift_Current Tegucigalpa Tell_City Winnipeg Yellowknife`,
  'MST-420 MDT-360 EST-300': `
    Atikokan BajaSur Boise Cambridge_Bay Cayman Ciudad_Juarez Coral_Harbour Denver EST Inuvik Jamaica MST7MDT
    Mazatlan Navajo Panama Shiprock US/Mountain`,
  'NST-210 NDT-150': 'Newfoundland St_Johns',
  'NZST+720 NZDT+780': 'Auckland McMurdo NZ South_Pole',
  'PKT+300 PKST+360': 'Karachi',
  'PST+480': 'Manila',
  'PST-480 MST-420': 'Canada/Pacific Dawson Fort_Nelson Vancouver Whitehorse Yukon',
  'PST-480 PDT-420': 'BajaNorte Ensenada Los_Angeles PST8PDT Santa_Isabel Tijuana US/Pacific',
  'SAST+120': 'Johannesburg Maseru Mbabane',
  'SST-660': 'Midway Pago_Pago Samoa',
  'UTC+0': 'UCT UTC Universal Zulu',
  'WAT+60 CAT+120': 'Windhoek',
  'WET+0 WEST+60': 'Canary Faeroe Faroe Lisbon Madeira Portugal WET',
  'WIB+420': 'Jakarta Pontianak',
  'WIT+540': 'Jayapura',
  'WITA+480': 'Makassar Ujung_Pandang',
};

/** Where an offset had another name for a time: its start and its end in UTC, the name with its offset, and the zones. */
const EARLIER_NAMES: readonly (readonly [from: string, to: string, name: string, zones: string])[] = [
  ['', '2000-12-22T14', 'GST+600', 'Guam Saipan'],
  ['', '2005-02-12', '-00+0', 'Troll'],
  ['', '2011', 'EEST+180', 'Kaliningrad Minsk'],
  ['', '2011', 'MSD+240', 'Kirov Moscow Volgograd W-SU'],
  ['', '2014', 'EEST+180', 'Simferopol'],
  ['', '2016-09-06T21', 'EEST+180', 'Istanbul Turkey'],
  ['', '2022-10-27T21', 'EEST+180', 'Damascus'],
  ['', '2022-10-27T22', 'EEST+180', 'Amman'],
  ['', '2022-10-30T08', 'MDT-360', 'Chihuahua'],
  ['2011-03-26', '2015', 'MSK+240', 'Volgograd'],
  ['2013-03-29', '2013-10-25', 'CEST+120', 'Libya Tripoli'],
  ['2015-03-08', '2018-03-11T07', 'AST-240', 'Grand_Turk'],
  ['2016-09-07', '2018', '+03+180', 'Famagusta'],
];

/** Between 1970 and 2000 these had names that neither table has. */
const RENAMED_BEFORE_2000 = `
  Adak Alaska Aleutian Algiers Anchorage Atka Ceuta Chihuahua Chisinau Gaza Hebron Hermosillo Istanbul Juba Juneau
  Kaliningrad Karachi Khartoum Kiev Kirov Kyiv Libya Lisbon Minsk Moscow Nome Portugal Riga Simferopol Sitka Tallinn
  Tiraspol Tripoli Turkey Uzhgorod Vilnius Volgograd W-SU WET Windhoek Yakutat Zaporozhye`;

/** Several of these zones have had one offset under two names, as MDT and CST, and `Intl` knows when. */
const NORTH_AMERICAN = /^(?:[ECMP]|AK)[SD]T$/;

/** What `%Z` prints. A zone or an offset without a known name gives the offset, as `+03` or `+0545`. */
export function zoneAbbreviation(zone: string, at: Date, offsetMinutes: number, fromIntl: string): string {
  const time = at.toISOString();
  const spellings = [zone.toLowerCase(), zone.toLowerCase().replace(/.*\//, '')];
  const hasZone = (zones: string): boolean =>
    zones
      .toLowerCase()
      .split(/\s+/)
      .some((one) => spellings.includes(one));
  const nameIn = (names: string): string | undefined =>
    [...names.matchAll(/(\S+)([+-]\d+)(?!\S)/g)].find(([, , minutes]) => Number(minutes) === offsetMinutes)?.[1];
  const size = Math.abs(offsetMinutes);
  const offset = `${offsetMinutes < 0 ? '-' : '+'}${pad(Math.floor(size / 60))}${size % 60 ? pad(Math.floor(size % 60)) : ''}`;
  if (time < '2000' && hasZone(RENAMED_BEFORE_2000)) return offset;

  const earlier = EARLIER_NAMES.filter(([from, to, , zones]) => from <= time && time < to && hasZone(zones));
  return (
    nameIn(earlier.map(([, , name]) => name).join(' ')) ??
    NORTH_AMERICAN.exec(fromIntl)?.[0] ??
    nameIn(Object.entries(ZONES_BY_NAMES).find(([, zones]) => hasZone(zones))?.[0] ?? '') ??
    offset
  );
}
